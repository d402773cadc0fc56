"""The papers' tables, each row as a configuration."""

from pathlib import Path
from typing import Any

from earwise.core.documents import Record, read_yaml, validate
from earwise.core.errors import SettingsError, choices
from earwise.core.settings import Config, Job, Settings, jobs_of, resolve

SIZES = ("full", "small", "tiny")
STOCK_RECOGNISER = "tiny"


class Row(Record):
    preset: str
    parts: list[str] = []
    settings: dict[str, Any] = {}
    system: str = ""
    paper: float | None = None
    against: str | None = None  # the row that it is compared with; by default, the table's first
    off_the_shelf: bool = False  # The row keeps the stock recogniser, even where a tuned one is given.


class Table(Record):
    title: str
    rows: dict[str, Row]
    published: bool = True  # Otherwise the rows train as `earwise train` does, and not as the papers do.

    @property
    def job(self) -> Job:
        return jobs_of(next(iter(self.rows.values())).preset)[0]


class Catalogue(Record):
    published: dict[str, Any]
    recorded: dict[str, Any]
    parts: dict[str, dict[str, dict[str, Any]]]
    tables: dict[str, Table]

    def table(self, name: str) -> Table:
        for known, table in self.tables.items():
            if known.lower() == name.lower():
                return table
        raise SettingsError(f"There is no table '{name}'. {choices(name, self.tables)}")

    def settings(
        self, table: Table, row: Row, size: str, *configs: Config, is_recorded: bool = False
    ) -> Settings:
        if size not in SIZES:
            raise SettingsError(f"There is no size '{size}'. {choices(size, SIZES)}")
        common = [self.published, self.recorded if is_recorded else None] if table.published else []
        parts = [self.parts[part][size] for part in row.parts]
        stock = {"text": {"recogniser": STOCK_RECOGNISER}} if row.off_the_shelf else None
        return resolve(row.preset, {"data_seed": 0}, *parts, *common, row.settings, *configs, stock)


def catalogue() -> Catalogue:
    path = Path(__file__).with_name("tables.yaml")
    return validate(Catalogue, read_yaml(path), path)
