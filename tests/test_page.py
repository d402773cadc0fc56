"""The three pages in real browsers, with a recording as the microphone."""

import csv
import json
import os
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import av
import numpy as np
import pytest
from conftest import RATE, ROOT, pcm, spaced, stereo_call, write_table, write_wav
from pages import (
    TINY_MODELS,
    chromium,
    firefox,
    hosted,
    installed,
    label_app,
    opened,
    printed,
    running,
    search_app,
    sound_output,
)
from playwright.sync_api import expect

import earwise
from earwise.apps.server import app
from earwise.apps.server.service import Limits, Service
from earwise.conversations.stream import CallStream

KEY = "clé-€"
PHONE, DESKTOP = {"width": 360, "height": 640}, {"width": 1200, "height": 760}
SCRIPT = [(0, "how can I help you"), (1, "I would like a table for two please")]
WATCH_MICROPHONES = """
const open = navigator.mediaDevices?.getUserMedia.bind(navigator.mediaDevices), streams = [];
if (open) navigator.mediaDevices.getUserMedia = async (wish) => streams[streams.push(await open(wish)) - 1];
window.microphones = () => streams.map((stream) => stream.active ? "on" : "off");
"""


def served(model, key=None, port=0):
    return hosted(app.create(Service(model, Limits(25, 120, 8, 8)), key, is_local=True), port)


def encode(path, codec, samples):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=8_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(pcm(samples)[None], layout="mono")
        frame.sample_rate = RATE
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


def give_key(page, key):
    page.fill("#secret", key)
    page.dblclick("#key button")


def drop(page, files):
    script = """(files) => {
      const dataTransfer = new DataTransfer();
      for (const [name, hex] of files) dataTransfer.items.add(new File([Uint8Array.fromHex(hex)], name));
      dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(script, [[path.name, path.read_bytes().hex()] for path in files])


def is_too_wide(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def column(table, name):
    with table.open(newline="", encoding="utf-8-sig") as file:
        return [row[name] for row in csv.DictReader(file)]


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    speech = spaced(1.5, "turn on the garden light", 2)
    only_right = np.stack([np.zeros_like(speech), speech], axis=1)
    with chromium(write_wav(tmp_path_factory.mktemp("page") / "microphone.wav", only_right)) as browser:
        context = browser.new_context(ignore_https_errors=True)
        context.add_init_script(WATCH_MICROPHONES)
        context.new_page()
        yield context


@pytest.fixture
def page(context):
    """All tests share one tab, since each new one starts a process."""
    context.grant_permissions(["microphone"])
    context.pages[0].set_viewport_size(DESKTOP)
    yield context.pages[0]
    context.pages[0].unroute_all()


@pytest.fixture(scope="module")
def commands(grammar_file):
    return earwise.load(grammar_file)


@pytest.fixture(scope="module")
def calls():
    return earwise.load(TINY_MODELS / "speech")


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    """A folder with one call: in stereo, as a file for each side, as a turns table, and as results."""
    folder, (audio, turns) = tmp_path_factory.mktemp("call"), stereo_call(SCRIPT, pause=0.8)
    write_wav(folder / "call.wav", audio)
    write_wav(folder / "mono.wav", audio.mean(axis=1))
    for channel, role in enumerate(["agent", "caller"]):
        write_wav(folder / f"17_{role}.wav", audio[:, channel])
    spoken = [
        {"speaker": ["agent", "caller"][channel], "start": start, "end": end, "text": text, "acts": [act]}
        for (start, end, channel, text), act in zip(turns, ["offer", "request"], strict=True)
    ]
    times = {"duration": 65, "hold": 45, "silence": 3, "speakers": {}}
    with (folder / "results.jsonl").open("w") as file:
        for number in range(25):
            facts = {"reason": "booking", "checks": {"greeted": number != 7}, "times": times}
            print(
                json.dumps({"path": "call.wav", "conversation": f"<i>{number}", "turns": spoken} | facts),
                file=file,
            )
    return folder


@pytest.fixture
def turns_table(call, tmp_path):
    rows = [
        ["a", call / "call.wav", start, start + 2, text]
        for start, text in enumerate(["<b>one", "two", "three"])
    ]
    return write_table(tmp_path / "turns.csv", [["conversation", "path", "start", "end", "text"], *rows])


def test_the_microphone(commands, page):
    with ExitStack() as server, opened(page, server.enter_context(served(commands))):
        page.context.clear_permissions()
        page.context.grant_permissions([])
        page.click("#microphone")
        expect(page.locator("#error")).to_contain_text("Allow it for this site")

        page.context.grant_permissions(["microphone"])
        page.dblclick("#microphone")
        expect(page.locator(".command h2")).to_have_text("Switch")
        expect(page.locator(".heard")).to_contain_text("garden light")
        expect(page.locator("#microphone")).to_be_focused()
        page.keyboard.press("Space")
        expect(page.locator("#status")).to_have_text("Press and speak")
        page.click(".sound")
        expect(page.locator(".sound.playing")).to_have_count(0)
        expect(page.locator("#error")).to_be_hidden()

        page.click("#microphone")
        expect(page.locator("#status")).not_to_have_text("Press and speak")
        server.close()
        expect(page.locator("#status")).to_have_text("Press and speak")
        page.click("#microphone")
        expect(page.locator("#error")).to_contain_text("cannot be reached")
        assert page.evaluate("microphones()") == ["off", "off"]


def test_each_file_keeps_its_own_result(commands, page, tmp_path):
    loud, light = spaced("set the volume to three"), spaced("turn on the garden light")
    (notes := tmp_path / "notes.txt").write_text("no sound")
    files = [write_wav(tmp_path / "<b>slow.wav", loud), notes]
    files += [
        encode(tmp_path / "a.aiff", "pcm_s16be", light),
        encode(tmp_path / "adpcm.wav", "adpcm_ima_wav", light),
    ]
    page.set_viewport_size(PHONE)
    with served(commands) as url, opened(page, url):
        held = []
        page.route("**/predict*", lambda route: held.append(route), times=1)
        page.wait_for_selector("#choose")
        with page.expect_request("**/predict*"):
            page.set_input_files("#file", files[0])
        drop(page, files[1:])
        expect(page.locator(".command h2")).to_have_text(["Switch", "Switch"])
        held[0].continue_()
        expect(page.locator(".heading").last).to_contain_text("<b>slow.wavVolume")
        expect(page.locator(".command h2")).to_have_text(["Switch", "Switch", "Volume"])
        page.locator("#about").scroll_into_view_if_needed()
        expect(page.locator("#error")).to_contain_text("notes.txt: cannot be decoded")
        expect(page.locator("#error")).to_be_in_viewport()
        page.click("#error button")
        for index in range(2):
            page.locator(".sound").nth(index).dispatch_event("click")
            expect(page.locator(".playing")).to_have_count(1)
            expect(page.locator(".playing")).to_have_count(0)
        expect(page.locator("#error")).to_be_hidden()
        assert not is_too_wide(page)


def test_keys_and_long_lists(commands, page):
    many = commands.with_lists({"room": [f"room {number}" for number in range(90)]})
    with ExitStack() as server, opened(page, url := server.enter_context(served(many, KEY))):
        give_key(page, "wrong")
        expect(page.locator("#error")).to_contain_text("not the key")
        give_key(page, KEY)
        expect(page.locator("#about h3")).to_have_text(["Try saying", "Intents", "Slots"])
        page.click("summary:text('room')")
        page.click("text=and 30 more")
        expect(page.locator("#about .pill:visible", has_text="room ")).to_have_count(90)
        server.close()
        with served(commands, "another", urlsplit(url).port):
            page.click("#microphone")
            expect(page.locator("#error")).to_contain_text("another key")
            give_key(page, "another")
            expect(page.locator("#microphone")).to_have_attribute("aria-pressed", "true")


def test_calls_follow_the_speakers_and_pair_up(calls, call, page):
    page.set_viewport_size(PHONE)
    with served(calls) as url, opened(page, url):
        cards, lanes = page.locator(".call"), page.locator(".call").first.locator(".lane small")
        page.select_option("#speakers", "agent, caller")
        page.set_input_files("#file", call / "call.wav")
        expect(lanes).to_have_text(["agent", "caller"])
        page.select_option("#speakers", "caller, agent")
        expect(lanes).to_have_text(["caller", "agent"])
        page.locator(".lane button").last.click()
        expect(page.locator(".turns .playing")).to_contain_text("agent")
        page.locator(".turns .playing").dispatch_event("click")
        assert not page.locator(".playing").count()

        page.set_input_files("#file", [call / name for name in ("mono.wav", "17_caller.wav", "17_agent.wav")])
        expect(cards.locator("> small")).to_have_text(
            ["17_caller.wav + 17_agent.wav", "mono.wav", "call.wav"]
        )
        expect(lanes).to_have_text(["agent", "caller"])
        expect(cards.nth(1).locator(".note").first).to_contain_text("mono")
        expect(page.locator("#error")).to_be_hidden()
        heights = page.locator(".act").evaluate_all("pills => pills.map((pill) => pill.offsetHeight)")
        assert len(set(heights)) == 1 and not is_too_wide(page)


def test_a_text_model_takes_typed_turns(page):
    model = earwise.load(TINY_MODELS / "text")
    with served(model) as url, opened(page, url):
        page.fill("#text", "Thank you <i>")
        page.press("#text", "Enter")
        expect(page.locator(".turns")).to_contain_text("Thank you <i>")
        expect(page.locator(".turns .act bdi")).to_have_text(model.open().add(text="Thank you <i>").acts)


def test_turns_are_labelled_with_one_key(turns_table, page):
    with (
        label_app(turns_table, names=["ask", "thank"]) as labelling,
        hosted(labelling) as url,
        opened(page, url),
    ):
        said = page.locator(".said h2")
        expect(said).to_have_text("<b>one")
        page.keyboard.press("2")
        expect(said).to_have_text("two")
        expect(page.locator("#play")).to_have_class("playing")
        for key in ("Shift+Digit1", "Shift+Digit2", "Enter"):
            page.keyboard.press(key)
        expect(said).to_have_text("three")
        assert column(turns_table, "acts") == ["thank", "ask|thank", ""]

        turns_table.write_text(turns_table.read_text().replace("three,", "three,typed elsewhere"))
        page.keyboard.press("1")
        expect(page.locator("#error")).to_contain_text("changed elsewhere")
        expect(page.locator(".state")).to_have_text("Labelled: typed elsewhere")
        page.keyboard.press("0")
        expect(page.locator("#item h2")).to_have_text("Every row is labelled")
        page.keyboard.press("ArrowLeft")
        expect(page.locator(".state")).to_have_text("Labelled: no act")
        page.keyboard.press("Delete")
        expect(page.locator(".state")).to_have_text("Unlabelled")
        assert column(turns_table, "acts") == ["thank", "ask|thank", ""]


def test_kept_clips_come_least_sure_first(commands, page, tmp_path):
    for name, text in {"light": "turn on the garden light", "other": "what a lovely morning"}.items():
        write_wav(tmp_path / f"{name}.wav", spaced(text))
    table = write_table(tmp_path / "recordings.csv", [["path", "intent"], ["light.wav"], ["other.wav"]])
    page.set_viewport_size(PHONE)
    with label_app(table, commands) as labelling, hosted(labelling) as url, opened(page, url):
        expect(page.locator(".state")).to_have_text("Suggested, and not yet a label: not-a-command")
        page.keyboard.press("0")
        expect(page.locator(".state")).to_contain_text("Switch · state: on · room: garden")
        assert column(table, "intent") == [None, "not-a-command"] and not is_too_wide(page)
        page.keyboard.press("5")
        page.keyboard.type("off\n")
        expect(page.locator("#item h2")).to_have_text("Every row is labelled")
    assert table.read_text().splitlines()[:2] == ["path,intent,state,room", "light.wav,Switch,off,garden"]


def test_a_hit_is_found_heard_and_opened(call, page):
    with hosted(search_app(call / "results.jsonl")) as url, opened(page, url):
        page.click("#more")
        expect(page.locator(".call")).to_have_count(25)
        page.fill("[name=words]", "TABLE for")
        page.select_option("[name=failed]", "greeted")
        expect(page.locator(".call h2")).to_have_text(["<i>7"])
        expect(page.locator("mark")).to_have_text(["table", "for"])
        expect(page.locator(".facts .pill")).to_have_text(["Reason: booking", "✗ greeted: failed"])
        with page.expect_response("**/sound*") as sound:
            page.click(".hit")
        assert sound.value.ok
        page.click("text=Open the call")
        expect(page.locator(".turns button")).to_have_count(2)
        expect(page.locator(".times")).to_contain_text("Hold0:45")
        expect(page.locator("#error")).to_be_hidden()


@contextmanager
def behind_nginx(url, folder):
    """With the project's own configuration, and a certificate made here. Gives the HTTPS URL."""
    nginx, openssl = installed("nginx", "nginx", "/usr/sbin/nginx"), installed("OpenSSL", "openssl")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=earwise -keyout key.pem -out certificate.pem"
    subprocess.run([openssl, *request.split()], cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        site = (ROOT / "deploy" / "nginx" / "earwise.conf").read_text()
        for old, new in {"443": address, "/etc/ssl/earwise": folder, "http://127.0.0.1:8000": url}.items():
            assert old in site
            site = site.replace(old, str(new))
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        paths = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        main = "daemon off; pid nginx.pid; error_log stderr notice; events {}"
        main += " user root;" * (os.getuid() == 0)  # Its workers must be able to write to the folder.
        (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {paths}\n{site} }}")
        command = [nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        inherited = {"env": os.environ | {"NGINX": f"{listener.fileno()};"}, "pass_fds": [listener.fileno()]}
        with running(command, **inherited) as proxy:
            printed(proxy, "start worker process")
            yield f"https://{address}"


def test_https_through_nginx(commands, page, tmp_path):
    # It is over the 1 MB that nginx takes by default.
    large = write_wav(tmp_path / "large.wav", np.tile(spaced("set the volume to three", 3)[:, None], 8))
    with ExitStack() as server, behind_nginx(server.enter_context(served(commands, KEY)), tmp_path) as url:
        with opened(page, url):
            give_key(page, KEY)
            page.click("#microphone")
            expect(page.locator(".command h2")).to_have_text("Switch")
            page.click("#microphone")
            page.set_input_files("#file", large)
            expect(page.locator(".command h2")).to_have_text(["Volume", "Switch"])
        server.close()
        page.set_input_files("#file", large)
        expect(page.locator("#error")).to_contain_text(
            "large.wav: The server or its proxy answered with status 502"
        )


def test_firefox(calls, call, turns_table, tmp_path, monkeypatch):
    has_heard = threading.Event()
    monkeypatch.setattr(CallStream, "feed", lambda _, chunk: has_heard.set() if any(chunk) else None)
    with sound_output(tmp_path), firefox(tmp_path) as browser:
        with served(calls, KEY) as url:
            browser.open(url)
            browser.click("#secret")
            browser.type(f"{KEY}\n")
            browser.find("#choose")
            browser.choose("#file", call / "call.wav")
            browser.find(".call h2", "2 turns")
            browser.click(".turns button")
            browser.find(".turns:has(.playing)")
            browser.click("#microphone")
            assert has_heard.wait(30)
            browser.click("#microphone")
            browser.find("#status", "Press and speak")
            browser.find("body:has(#error[hidden])")
        with label_app(turns_table, names=["ask"]) as labelling, hosted(labelling) as url:
            browser.open(url)
            browser.find("#item:not([aria-busy=true]) h2", "one")
            browser.type("1")
            browser.find("#item h2", "two")
            assert column(turns_table, "acts") == ["ask", "", ""]
        with hosted(search_app(call / "results.jsonl")) as url:
            browser.open(url)
            browser.click("[name=words]")
            browser.type("tab*\n")
            browser.find("mark", "table")
