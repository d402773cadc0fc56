"""Clients that stall neither stop the server nor make it print tracebacks."""

import asyncio
import re
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from urllib.parse import urlsplit

import httpx
import pytest
from conftest import RELEASED
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import earwise
from earwise.apps.server import app
from earwise.apps.server.server import Server
from earwise.apps.server.service import Limits, Service

MODEL = RELEASED / "commands"
HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
UPLOAD = (
    b"POST /v1/predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\nExpect: 100-continue\r\n\r\n"
)
DESCRIBE = b'{"type": "describe"}\n'
PATIENCE_SECONDS = 30  # This only keeps a failing test from hanging.

# `earwise serve`, with few files and a short wait for requests at shutdown.
SERVE = """
import resource
from functools import partial
from earwise.apps.cli import main
from earwise.apps.server import service

resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
service.Limits = partial(service.Limits, header_seconds=600, idle_seconds=600, shutdown_seconds=0.5)
main()
"""


@contextmanager
def server_process():
    """Gives the process, its URL, and functions that connect to HTTP and to Wyoming and send some bytes."""
    command = [
        sys.executable,
        "-c",
        SERVE,
        "serve",
        MODEL,
        "--port",
        "0",
        "--wyoming",
        "0",
        "--max-open",
        "4",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process, ExitStack() as clients:

        def sender(address):
            def send(data):
                client = socket.create_connection(("127.0.0.1", urlsplit(address).port), PATIENCE_SECONDS)
                clients.enter_context(client).sendall(data)
                return client

            return send

        clients.callback(process.kill)
        printed = ""
        while "http://" not in printed:
            printed += (line := process.stderr.readline())
            assert line, printed
        uri, url = re.findall(r"(?:http|tcp)://\S+", printed)
        yield process, url, sender(url), sender(uri)


@asynccontextmanager
async def server_here(**limits):
    """Gives the addresses of HTTP and of Wyoming."""
    service = Service(earwise.load(MODEL), Limits(megabytes=5, seconds=30, queue=8, open=2, **limits))
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    server = Server(app.create(service, None, is_local=True), service, *listeners)
    serving = asyncio.create_task(server.serve())
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            yield [listener.getsockname() for listener in listeners]
    finally:
        server.should_exit = True
        await serving


async def trickle(address, start):
    """Sends `start`, and then a byte at a time until the server replies or closes. Gives all that it sent."""
    reader, writer = await asyncio.open_connection(*address)
    writer.write(start)
    received = b""
    with suppress(ConnectionError):
        while not reader.at_eof() and b"408" not in received:
            writer.write(b"x")
            with suppress(TimeoutError):
                received += await asyncio.wait_for(reader.read(9_999), 0.05)
    writer.close()
    return received


def test_requests_and_events_that_never_finish_are_closed():
    async def run():
        async with server_here(header_seconds=1, idle_seconds=1) as (web, assistant):
            return await asyncio.gather(
                trickle(web, HEALTH[:-4]),
                trickle(web, HEALTH + HEALTH[:-4]),
                trickle(web, UPLOAD),
                trickle(assistant, DESCRIBE[:-3]),
                trickle(assistant, DESCRIBE + DESCRIBE[:-3]),
            )

    first, second, body, first_event, second_event = asyncio.run(run())
    assert first == first_event == b"" and second.count(b"200 OK") == 1
    assert b"408 Request Timeout" in body and b'"info"' in second_event


def test_the_deadline_for_headers_spares_a_request_in_progress():
    async def run():
        async with server_here(header_seconds=1) as (web, _):
            reader, writer = await asyncio.open_connection(*web)
            writer.write(UPLOAD)
            await reader.readuntil(b"100 Continue\r\n\r\n")
            await trickle(web, HEALTH[:-4])  # This one came later, and its deadline has passed.
            writer.write(bytes(9_999))
            status = await reader.readline()
            writer.close()
            return status

    assert b"422" in asyncio.run(run())


def test_more_stalled_connections_than_files_keep_nobody_out():
    with server_process() as (process, url, to_web, to_assistant):
        uploading, talking = to_web(UPLOAD), to_assistant(DESCRIBE)
        assert b"100 Continue" in uploading.recv(999) and talking.recv(1)
        for _ in range(75):
            to_web(HEALTH[:-4]), to_web(b""), to_assistant(DESCRIBE[:-3]), to_assistant(b"")
        assert httpx.get(f"{url}/health", timeout=PATIENCE_SECONDS).status_code == 200
        assert b'"info"' in to_assistant(DESCRIBE).recv(999)
        uploading.sendall(bytes(9_999))
        assert b"422" in uploading.recv(999)
        process.terminate()
        assert process.communicate(timeout=PATIENCE_SECONDS)[1] == ""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_shutdown_with_open_clients_prints_nothing(stop):
    with server_process() as (process, url, to_web, to_assistant):
        to_web(HEALTH[:-4]), to_assistant(b"")
        assert b"100 Continue" in to_web(UPLOAD).recv(999) and to_assistant(DESCRIBE).recv(1)
        with connect(f"{url.replace('http', 'ws')}/v1/stream", proxy=None) as stream:
            assert "ready" in stream.recv()
            process.send_signal(stop)
            with pytest.raises(ConnectionClosed, match="1012"):
                stream.recv(PATIENCE_SECONDS)
        assert process.communicate(timeout=PATIENCE_SECONDS)[1] == ""
        assert process.returncode == (0 if stop == signal.SIGINT else -stop)
