"""What all protocols share: the model, its workers, the limits and the metrics."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from earwise.api.loading import Model
from earwise.commands.results import Command
from earwise.core.cores import cores

T = TypeVar("T")

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


@dataclass(frozen=True)
class Limits:
    megabytes: float  # of one request
    seconds: float  # of audio in one request
    queue: int  # requests that are arriving, waiting or running
    open: int  # streams, and as many conversations
    idle_seconds: float = 60  # for a request or stream that sends nothing
    conversation_idle_seconds: float = 1_800
    header_seconds: float = 10  # for a connection to send the whole head of its next request
    shutdown_seconds: float = 10  # for requests in progress, when the server is stopped


class Refusal(Exception):
    """`status` is that of HTTP."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


class Places:
    """Room for so many of something at a time. Only the event loop uses it."""

    def __init__(self, most: int, status: int, kind: str, gauge: Gauge) -> None:
        self.taken, self._most, self._refusal = 0, most, (status, f"The limit of {most} {kind} is reached.")
        gauge.set_function(lambda: self.taken)

    @contextmanager
    def one(self) -> Iterator[None]:
        if self.taken >= self._most:
            raise Refusal(*self._refusal)
        self.taken += 1
        try:
            yield
        finally:
            self.taken -= 1


class Service:
    def __init__(self, model: Model, limits: Limits, workers: int | None = None) -> None:
        self.model, self.limits, self.registry = model, limits, CollectorRegistry()
        self._workers = ThreadPoolExecutor(workers or cores(), "earwise")
        ProcessCollector(registry=self.registry)
        self.requests = Counter(
            "earwise_requests", "HTTP requests", ["route", "status"], registry=self.registry
        )
        self._commands = Counter("earwise_commands", "Commands", ["understood"], registry=self.registry)
        self._seconds = Histogram(
            "earwise_work_seconds", "Time on a worker", buckets=_SECONDS, registry=self.registry
        )
        self.queue = Places(limits.queue, 503, "requests at a time", self.gauge("requests_in_progress"))
        self.streams = Places(limits.open, 429, "open streams", self.gauge("open_streams"))

    def about(self) -> dict[str, str | None]:
        folder = self.model.folder
        job, language = folder.description.job.kind, folder.description.language
        return {"name": folder.path.resolve().name, "job": job, "language": language}

    def gauge(self, name: str) -> Gauge:
        return Gauge(f"earwise_{name}", name.replace("_", " ").capitalize(), registry=self.registry)

    async def run(self, work: Callable[[], T]) -> T:
        """Off the event loop."""

        def timed() -> T:
            with self._seconds.time():
                return work()

        result = await asyncio.wrap_future(self._workers.submit(timed))
        for answer in result if isinstance(result, list) else [result]:
            if isinstance(answer, Command):
                self._commands.labels(str(answer.understood).lower()).inc()
        return result
