"""Wyoming: speech that is no command, the words of the intent service, and zeroconf."""

import asyncio
import logging
import socket
from contextlib import asynccontextmanager
from types import SimpleNamespace

import hassil
import home_assistant_intents
import numpy as np
import pytest
import yaml
from conftest import RATE, ROOT, pcm
from grammars import WILDCARD, say_clearly, write_commands
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event

import earwise
from earwise.apps.server import announcing, app, intent_service
from earwise.apps.server.fallback import NOT_UNDERSTOOD, Fallback
from earwise.apps.server.history import History
from earwise.apps.server.running import chosen_fallback
from earwise.apps.server.server import Server
from earwise.apps.server.service import Limits, Service
from earwise.data import sources
from earwise.grammar import storage
from earwise.grammar.phrasebook import Phrasebook
from earwise.grammar.reading import VERBATIM_INTENT

ADD, CALL, OTHER = "add green apples to my list", "call Michael Johnson", "the painting is finished"
PATIENCE_SECONDS = 60  # This only keeps a failing test from hanging.


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It rejects every Add, since no confidence reaches 1."""
    sentences = {"Add": "add {item} to my list", "Call": "call {contact}"}
    lists = {"item": WILDCARD, "contact": ["Michael Johnson"]}
    return earwise.load(
        write_commands(tmp_path_factory.mktemp("wyoming"), sentences, lists), thresholds={"Add": 1}
    )


@pytest.fixture
def lines(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("earwise"), "propagate", True)
    caplog.set_level(logging.INFO, "earwise")
    return lambda: [record.getMessage() for record in caplog.records if ".server." in record.name]


def listener():
    return socket.create_server(("127.0.0.1", 0))


@asynccontextmanager
async def serving(model, assistant, fallback=None, announce=False):
    service = Service(model, Limits(megabytes=5, seconds=30, queue=8, open=8))
    server = Server(
        app.create(service, None, is_local=True), service, listener(), assistant, fallback, announce
    )
    running = asyncio.create_task(server.serve())
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            yield
    finally:
        server.should_exit = True
        await running


async def transcripts(model, fallback, *clips, assistant=None):
    assistant, texts = assistant or listener(), []
    async with serving(model, assistant, fallback), AsyncTcpClient(*assistant.getsockname()) as client:
        for clip in clips:
            samples = say_clearly(clip) if isinstance(clip, str) else clip
            for event in (
                Transcribe("ours", "en"),
                AudioChunk(RATE, 2, 1, pcm(samples).tobytes()),
                AudioStop(),
            ):
                await client.write_event(event.event())
            texts.append((await client.read_event()).data["text"])
    return texts


def passed_on(model, replies, *clips, **options):
    """Gives the transcripts, and the events that the other server got. With no replies, it hangs."""
    received = []

    async def other_server(reader, writer):
        while not received or received[-1].type != "audio-stop":
            received.append(await async_read_event(reader))
        for reply in replies or []:
            await async_write_event(reply, writer)
        if replies is None:
            await reader.read()
        writer.close()

    async def run():
        async with await asyncio.start_server(other_server, "127.0.0.1", 0) as other:
            return await transcripts(model, Fallback(other.sockets[0].getsockname(), **options), *clips)

    return asyncio.run(run()), received


def test_by_default_rejected_speech_gets_a_text_with_no_words_and_noise_gets_none(model, lines):
    noise = np.random.default_rng(0).normal(0, 0.01, RATE)
    assert asyncio.run(transcripts(model, None, CALL, ADD, noise)) == [CALL, NOT_UNDERSTOOD, ""]
    assert [line.split()[:3] for line in lines()] == [
        ["wyoming:", "understood", "Call"],
        ["wyoming:", "rejected:", "the"],
        ["wyoming:", "rejected:", "no"],
    ]


def test_that_text_is_not_empty_and_fills_not_even_a_sentence_that_is_all_wildcard():
    document = {"intents": {"Any": {"data": [{"sentences": ["{words}"]}]}}, "lists": {"words": WILDCARD}}
    intents = hassil.Intents.from_dict({"language": "en"} | document)
    assert hassil.recognize("hello", intents)
    assert NOT_UNDERSTOOD.strip() and not hassil.recognize(NOT_UNDERSTOOD, intents)


def test_empty_text_is_given_on_request(model):
    assert asyncio.run(transcripts(model, chosen_fallback("empty", "0"), ADD)) == [""]


def test_free_text_is_returned_unless_it_would_get_round_a_threshold(model, lines):
    other, add = asyncio.run(transcripts(model, chosen_fallback("text", "0"), OTHER, ADD))
    assert OTHER in other.lower() and add == NOT_UNDERSTOOD
    assert "painting" in lines()[0] and "withheld" in lines()[1]


def test_only_rejected_speech_goes_to_the_other_server_and_it_goes_whole(model):
    replies = [Event("transcript-chunk", {"text": "a"}), Transcript(" an answer").event()]
    texts, received = passed_on(model, replies, CALL, np.zeros(RATE), ADD)
    assert texts == [CALL, "", "an answer"]
    request, start, *chunks, _ = received
    assert request.data["language"] == "en" and "name" not in request.data and start.data["rate"] == RATE
    assert b"".join(chunk.payload for chunk in chunks) == pcm(say_clearly(ADD)).tobytes()


@pytest.mark.parametrize(
    ("text", "is_withheld"),
    [
        ("Don't call Michael Johnson.", True),
        ("No, do not call Michael Johnson", True),
        ("Why is the sky not green?", False),
        ("Call Michael Johnson.", False),
    ],
)
def test_a_negated_command_never_reaches_the_agent(model, text, is_withheld):
    texts, _ = passed_on(model, [Transcript(text).event()], ADD)
    assert texts == [NOT_UNDERSTOOD if is_withheld else text]


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([Error("busy\nhttp: understood").event()], r"it answered 'busy\nhttp: understood'"),
        ([], "closed the connection"),
        ([Event("transcript", {"text": 5})], "malformed"),
        (None, "no transcript came within"),
    ],
)
def test_when_the_other_server_fails_the_speaker_is_still_told(model, lines, replies, cause):
    texts, _ = passed_on(model, replies, ADD, timeout_seconds=0.2 if replies is None else PATIENCE_SECONDS)
    assert texts == [NOT_UNDERSTOOD] and cause in lines()[0]


def test_a_fallback_that_leads_back_to_the_server_goes_round_once(model, lines):
    fallback = Fallback((assistant := listener()).getsockname())
    assert asyncio.run(transcripts(model, fallback, ADD, assistant=assistant)) == [NOT_UNDERSTOOD]
    assert "leads back to this server" in lines()[0] and len(lines()) == 3


def test_a_fallback_that_cannot_work_is_refused(cli):
    model = ROOT / "tests" / "released" / "format-1" / "commands"
    for options, cause in [
        (["--fallback", "text"], "needs --wyoming"),
        (["--wyoming", 0, "--fallback", "txet"], "expected sorry, empty, text, or an address"),
        (["--wyoming", 0, "--fallback", "tcp://localhost:x"], "--fallback tcp://localhost:x: expected"),
        (["--wyoming", 0, "--fallback", "text"], "no recogniser that writes free text"),
    ]:
        code, _, message = cli("serve", model, "--port", 0, *options)
        assert code == 1 and cause in message
    assert chosen_fallback("tcp://whisper:10301", "0").target == ("whisper", 10_301)


def phrasebook_of(tmp_path, language):
    def block(sentence, response):
        return {"sentences": [sentence], "response": response}

    intents = {
        "HassTurnOn": {"data": [block("lock {name}", "lock"), block("open the {door:name}", "cover")]},
        VERBATIM_INTENT: {"data": [block("yes", "default")]},
        "Custom": {"data": [block("wave", "default")]},
    }
    lists = {"name": {"values": ["door"]}, "door": {"values": ["gate"]}}
    (path := tmp_path / "commands.yaml").write_text(
        yaml.safe_dump({"language": language, "intents": intents, "lists": lists})
    )
    return Phrasebook(storage.from_json(storage.to_json(sources.read([path]).grammar)))  # as a model has it


@pytest.mark.parametrize(("language", "known_as"), [("en", "en"), ("de-AT", "de")])
def test_the_intent_service_answers_in_home_assistants_words(tmp_path, lines, language, known_as):
    phrasebook, responses = (
        phrasebook_of(tmp_path, language),
        home_assistant_intents.get_intents(known_as)["responses"],
    )

    def words(text):
        return intent_service.answer(phrasebook, text, {}, History()).data.get("text")

    assert words("lock door") == responses["intents"]["HassTurnOn"]["lock"]
    assert words("open the gate") == responses["intents"]["HassTurnOn"]["cover"]
    assert words(NOT_UNDERSTOOD) == words("yes") == words("a secret") == responses["errors"]["no_intent"]
    assert (
        lines()[-1] == "wyoming intent: rejected: no sentence fits; read: 'a secret'"
        and words("wave") is None
    )


@pytest.fixture
def responder(monkeypatch):
    """Stands in for zeroconf's responder, so that nothing is sent."""
    pytest.importorskip("zeroconf")
    seen = SimpleNamespace(services=[], interfaces=None, is_closed=False)

    async def register(service, allow_name_change):
        seen.services.append(service)

    @asynccontextmanager
    async def fake(interfaces):
        seen.interfaces = interfaces
        try:
            yield SimpleNamespace(async_register_service=register)
        finally:
            seen.is_closed = True

    monkeypatch.setattr("zeroconf.asyncio.AsyncZeroconf", fake)
    monkeypatch.setattr(announcing, "_default_address", lambda version: "192.0.2.7")
    return seen


@pytest.mark.parametrize(("is_loopback", "announce"), [(False, True), (True, True), (False, False)])
def test_the_service_is_announced_only_beyond_loopback_and_withdrawn_at_the_end(
    model, responder, monkeypatch, is_loopback, announce
):
    monkeypatch.setattr("earwise.apps.server.access.is_loopback", lambda host: is_loopback)
    address = (assistant := listener()).getsockname()

    async def run():
        async with serving(model, assistant, announce=announce), AsyncTcpClient(*address) as client:
            await client.write_event(Event("describe"))
            await client.read_event()
            assert not responder.is_closed

    asyncio.run(run())
    is_announced = announce and not is_loopback
    found = [(service.type, *service.parsed_addresses(), service.port) for service in responder.services]
    assert (
        found == [("_wyoming._tcp.local.", *address)] * is_announced and responder.is_closed == is_announced
    )


def test_a_listener_on_every_address_announces_one_that_can_be_reached(responder, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "Küche " * 20 + ".example")

    async def run():
        announcement = asyncio.create_task(announcing.announce("0.0.0.0", 10_300))
        await asyncio.sleep(0)
        announcement.cancel()

    asyncio.run(run())
    assert responder.services[0].parsed_addresses() == responder.interfaces == ["192.0.2.7"]


def test_a_failure_to_announce_is_a_warning(responder, monkeypatch, lines):
    def fail(interfaces):
        raise OSError("No such device")

    monkeypatch.setattr("zeroconf.asyncio.AsyncZeroconf", fail)
    asyncio.run(announcing.announce("127.0.0.1", 10_300))
    assert "Add it to Home Assistant by hand" in lines()[0]
