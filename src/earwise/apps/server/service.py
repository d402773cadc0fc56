"""What all protocols share: the model, its workers, the limits, the metrics and the history."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from earwise.api.loading import Model, job_of
from earwise.apps.live.model import LiveModel
from earwise.apps.server.attempts import Attempt
from earwise.apps.server.history import History
from earwise.core.cores import cores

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


class Semaphore:
    """One that refuses when it is full, and never waits. Only the event loop uses it."""

    def __init__(self, limit: int, status: int, kind: str, gauge: Gauge) -> None:
        self._held, self._limit = 0, limit
        self._refusal = status, f"The limit of {limit} {kind} is reached."
        gauge.set_function(lambda: self._held)

    @contextmanager
    def acquired(self) -> Iterator[None]:
        if self._held >= self._limit:
            raise Refusal(*self._refusal)
        self._held += 1
        try:
            yield
        finally:
            self._held -= 1


class Service[M: Model]:
    def __init__(
        self, model: M, limits: Limits, workers: int | None = None, history: History | None = None
    ) -> None:
        self.live, self.job = LiveModel(model), job_of(model)
        self.limits, self.history, self.registry = limits, history or History(), CollectorRegistry()
        self._workers = ThreadPoolExecutor(workers or cores(), "earwise")
        self._editor = ThreadPoolExecutor(1, "earwise-lists")
        ProcessCollector(registry=self.registry)
        self.requests = Counter(
            "earwise_requests", "HTTP requests", ["route", "status"], registry=self.registry
        )
        self._commands = Counter("earwise_commands", "Commands", ["understood"], registry=self.registry)
        self._seconds = Histogram(
            "earwise_work_seconds", "Time on a worker", buckets=_SECONDS, registry=self.registry
        )
        self.queue = Semaphore(limits.queue, 503, "requests at a time", self.gauge("requests_in_progress"))
        self.streams = Semaphore(limits.open, 429, "open streams", self.gauge("open_streams"))

    @property
    def model(self) -> M:
        """The newest. A request reads this once, and keeps that model to its end."""
        return self.live.current.model

    def about(self) -> dict[str, str | None]:
        folder = self.model.folder
        return {"name": folder.path.resolve().name, "job": self.job, "language": folder.description.language}

    def gauge(self, name: str) -> Gauge:
        return Gauge(f"earwise_{name}", name.replace("_", " ").capitalize(), registry=self.registry)

    async def edit[T](self, change: Callable[[], T]) -> T:
        """Changes to the model take effect in the order they came, and take no worker from the clips."""
        return await asyncio.wrap_future(self._editor.submit(change))

    async def run[T](self, work: Callable[[], T]) -> T:
        """Off the event loop."""

        def timed() -> T:
            with self._seconds.time():
                return work()

        return await asyncio.wrap_future(self._workers.submit(timed))

    def record(self, attempt: Attempt, remark: str | None = None) -> None:
        """Count a command and add it to the history. This may write files, so it belongs on a worker."""
        self._commands.labels(str(attempt.result.understood).lower()).inc()
        self.history.add(attempt, remark)
