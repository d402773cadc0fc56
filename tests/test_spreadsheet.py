"""The CSV files of results, opened in LibreOffice."""

import csv
import shutil
import subprocess

import openpyxl
import pytest
from conftest import write_table
from reporting import RELEASED, downloaded, section

SOFFICE = shutil.which("soffice") or shutil.which("libreoffice")
pytestmark = pytest.mark.skipif(not SOFFICE, reason="LibreOffice is not installed")

FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(1;1)"]
TEXTS = ['She said "yes, please"; twice', "Grüße aus Köln", "أريد بطاقة جديدة"]


def opened(folder, *names):
    """The cells of each file. The filter's options are commas, double quotes and UTF-8."""
    command = [SOFFICE, f"-env:UserInstallation={(folder / 'profile').as_uri()}", "--headless"]
    command += ["--infilter=CSV:44,34,76", "--convert-to", "xlsx", *(f"{name}.csv" for name in names)]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=300)
    return {name: list(openpyxl.load_workbook(folder / f"{name}.xlsx").active.rows) for name in names}


def test_results_keep_their_text_and_numbers_and_run_no_formula(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    turns = [[text, text, 1.5, 2.25, text] for text in FORMULAS + TEXTS]
    table = write_table(tmp_path / "in.csv", [["conversation", "speaker", "start", "end", "text"], *turns])
    assert cli("predict", RELEASED / "text", table, "-o", "turns.csv", "--report", "r.html")[0] == 0
    (tmp_path / "report.csv").write_bytes(downloaded(section((tmp_path / "r.html").read_text(), "Each call")))
    clips = [shutil.copy(RELEASED / "clip.flac", name) for name in ("=1+1.flac", "Küche, links.flac")]
    assert cli("predict", RELEASED / "commands", *clips, "--threshold", 0, "-o", "clips.csv")[0] == 0
    write_table(tmp_path / "unguarded.csv", [["=1+1"]])

    sheets = opened(tmp_path, "turns", "clips", "report", "unguarded")
    assert sheets.pop("unguarded")[0][0].data_type == "f"
    for name, sheet in sheets.items():
        with (tmp_path / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
            for cells, written in zip(sheet, csv.reader(file), strict=True):
                for cell, text in zip(cells, written, strict=True):
                    if text.replace(".", "", 1).isdecimal():
                        assert cell.value == pytest.approx(float(text))
                    elif text not in ("True", "False"):
                        assert (cell.value or "") == text and cell.data_type != "f"
    header, *rows = ([cell.value for cell in row] for row in sheets["turns"])
    texts = [text for row in rows if (text := row[header.index("text")])]
    assert texts == [f"'{formula}" for formula in FORMULAS] + TEXTS
