"""The papers' tables, each row as a configuration."""

from pathlib import Path
from typing import Any

from earwise.core.documents import Record, read_yaml, validate
from earwise.core.errors import SettingsError, choices
from earwise.core.settings import Config, Job, Settings, jobs_of, resolve

SIZES = ("full", "small", "tiny")


class Row(Record):
    preset: str
    parts: list[str] = []
    settings: dict[str, Any] = {}
    system: str = ""
    paper: float | None = None
    off_the_shelf: bool = False  # The row keeps the stock recogniser, even where a tuned one is given.


class Table(Record):
    title: str
    rows: dict[str, Row]

    @property
    def job(self) -> Job:
        return jobs_of(next(iter(self.rows.values())).preset)[0]


class Catalogue(Record):
    always: dict[str, Any]
    parts: dict[str, dict[str, dict[str, Any]]]
    tables: dict[str, Table]

    def table(self, name: str) -> Table:
        for known, table in self.tables.items():
            if known.lower() == name.lower():
                return table
        raise SettingsError(f"There is no table '{name}'. {choices(name, self.tables)}")

    def settings(self, row: Row, size: str, *configs: Config) -> Settings:
        if size not in SIZES:
            raise SettingsError(f"There is no size '{size}'. {choices(size, SIZES)}")
        parts = [self.parts[part][size] for part in row.parts]
        settings = resolve(row.preset, self.always, *parts, row.settings, *configs)
        if row.off_the_shelf:
            return settings.model_copy(update={"text": settings.text.model_copy(update={"recogniser": None})})
        return settings


def catalogue() -> Catalogue:
    path = Path(__file__).with_name("tables.yaml")
    return validate(Catalogue, read_yaml(path), path)
