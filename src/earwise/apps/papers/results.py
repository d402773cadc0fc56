"""A finished table: each row's figures over seeds, and its paired differences from another row."""

import statistics
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from earwise.apps.papers.figures import Difference, Tally, paired_difference, percent
from earwise.apps.papers.tables import Row

Run = dict[str, Any]  # as in result.json


@dataclass(frozen=True)
class Result:
    title: str
    rows: dict[str, tuple[Row, list[Run]]]  # with a run for each seed and fold

    def tallies(self, row: str, figure: str) -> list[Tally]:
        """One for each seed, with the folds pooled."""
        by_seed: dict[int, Tally] = {}
        for run in self.rows[row][1]:
            by_seed.setdefault(run["seed"], {}).update(run["tallies"][figure])
        return list(by_seed.values())

    def figures(self, row: str) -> dict[str, list[float | None]]:
        """Each figure's value for each seed."""
        return {figure: list(map(percent, self.tallies(row, figure))) for figure in self._figure_names}

    @cached_property
    def differences(self) -> dict[str, dict[str, Difference]]:
        """By figure, for each row whose `against` was run too."""
        return {
            name: {
                figure: paired_difference(*pair)
                for figure in self._figure_names
                if all(map(all, pair := (self.tallies(name, figure), self.tallies(row.against, figure))))
            }
            for name, (row, _) in self.rows.items()
            if row.against in self.rows and row.against != name
        }

    def cells(self) -> tuple[list[str], list[list[str]]]:
        """The header and rows of a table to print. Spread is the standard deviation over seeds."""
        return [*self._header, "Paper", "Parameters", "Training"], [
            [
                f"{name} {row.system}".strip(),
                *map(_spread, self.figures(name).values()),
                "-" if row.paper is None else f"{row.paper:g}",
                f"{runs[0]['parameters'] / 1e6:.1f}M",
                f"{statistics.mean(run['seconds'] for run in runs):.0f} s",
            ]
            for name, (row, runs) in self.rows.items()
        ]

    def difference_cells(self) -> tuple[list[str], list[list[str]]]:
        return self._header, [
            [f"{name} - {self.rows[name][0].against}", *(str(found.get(f, "-")) for f in self._figure_names)]
            for name, found in self.differences.items()
        ]

    def caption(self) -> str:
        runs = [run for _, row_runs in self.rows.values() for run in row_runs]
        voices = "; tested on synthetic voices" * any(run["synthetic_voices"] for run in runs)
        return f"{self.title}. In per cent; seeds: {len({run['seed'] for run in runs})}{voices}."

    def to_dict(self) -> dict[str, Any]:
        rows = {
            name: {
                "paper": row.paper,
                "figures": self.figures(name),
                "against": row.against if name in self.differences else None,
                "differences": {f: asdict(found) for f, found in self.differences.get(name, {}).items()},
                "runs": [{key: value for key, value in run.items() if key != "tallies"} for run in runs],
            }
            for name, (row, runs) in self.rows.items()
        }
        return {"title": self.title, "rows": rows}

    @property
    def _figure_names(self) -> list[str]:
        return list(next(iter(self.rows.values()))[1][0]["tallies"])

    @property
    def _header(self) -> list[str]:
        return ["Row", *(name[0].upper() + name[1:] for name in self._figure_names)]


def _spread(values: list[float | None]) -> str:
    known = [value for value in values if value is not None]
    if not known:
        return "-"
    return f"{statistics.mean(known):.2f}" + (f" ± {statistics.stdev(known):.2f}" if known[1:] else "")
