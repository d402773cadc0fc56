"""Fills a report's template and writes the file."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2

from earwise.api.loading import Model
from earwise.apps.reports.listings import Listing
from earwise.apps.reports.masking import MASK, Masker
from earwise.apps.reports.players import Recorder
from earwise.core import destinations
from earwise.core.errors import some
from earwise.core.progress import log

FAILURES_SHOWN, SOURCES_SHOWN, CHARACTERS_SHOWN = 100, 10, 1_000
SIGNATURE, SIGNATURE_WITHIN_BYTES = b"</h1>\n<p>The Earwise model ", 16_000  # from base.html

_SHORT_TITLE = re.compile(r"<h2>(.*?)(, weakest first|, as predicted| of \d.*?)?</h2>")


class Page:
    def __init__(
        self, model: Model, path: Path, sources: Sequence[str | Path], with_audio: bool, is_masked: bool
    ) -> None:
        self.masker = Masker(model.folder.description.language, is_masked)
        self._model, self._path, self._sources = model, path, sources
        self._recorder = Recorder() if with_audio else None

    def write(self, template: str, failures: list[str], **values: Any) -> None:
        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
            undefined=jinja2.StrictUndefined,
        )
        masked = self.masker.name
        templates.filters |= {"percent": _percent, "clock": _clock, "count": "{:,}".format}
        templates.filters |= {"masked_name": masked, "shortened": _shortened, "with_links": _with_links}
        templates.globals |= {"recorder": self._recorder, "mask": MASK if self.masker.is_on else None}
        messages = [[masked(failure)] for failure in failures]
        page = templates.get_template(template).render(
            model=self._model.folder.path.resolve().name,
            thresholds=self._model.thresholds,
            sources=some((masked(_named(source)) for source in self._sources), SOURCES_SHOWN),
            written=datetime.now().astimezone(),
            failures=Listing.first(messages, FAILURES_SHOWN, "unreadable.csv", ["error"]),
            **values,
        )
        destinations.replace_file(self._path.resolve(), page.encode("utf-8", "backslashreplace"))
        log.info("Wrote %s.", self._path)
        if self._recorder:
            self._warn_of_audio(self._recorder)

    def _warn_of_audio(self, recorder: Recorder) -> None:
        if not recorder.asked:
            log.warning("The report has no audio, because it lists no error or other item to play.")
        for reason, count in recorder.absences.items():
            log.warning("The report has no audio for %d of its items, because %s.", count, reason)
        if recorder.unchecked and self.masker.is_on:
            log.warning(
                "%d of the report's players hold speech that has no text, so card and telephone numbers "
                "can still be heard in them.",
                recorder.unchecked,
            )


def _named(source: str | Path) -> str:
    """A source as it was typed, unless that is "." or "..", which tells a reader nothing."""
    return Path(source).resolve().name if Path(source).name in ("", "..") else str(source)


def _with_links(content: str) -> str:
    """Put a link to each section before the first. Users' text has been escaped, so it opens no section."""
    start, *sections = str(content).split("<section>")
    titles = (_SHORT_TITLE.match(section) for section in sections)
    links = (f'<a href="#part-{number}">{title[1]}</a>' for number, title in enumerate(titles) if title)
    named = (f'<section id="part-{number}">{section}' for number, section in enumerate(sections))
    return f"{start}<nav>{' '.join(links)}</nav>{''.join(named)}"


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def _clock(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:,}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def _shortened(text: str) -> str:
    rest = len(text) - CHARACTERS_SHOWN
    return f"{text[:CHARACTERS_SHOWN]}… [{rest:,} more characters]" if rest > 0 else text
