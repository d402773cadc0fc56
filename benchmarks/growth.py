"""Time and memory at a large size and at ten times that, with the coffee model of commands.py in --work."""

import argparse
import copy
import csv
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import large_grammar
import numpy as np
import openpyxl
import yaml
from measuring import main, report

import earwise
from earwise.audio import decoding
from earwise.commands import examples
from earwise.commands.slot_classes import ClassDecoder
from earwise.core import settings
from earwise.data import sources
from earwise.grammar import combinations
from earwise.grammar.phrasebook import Phrasebook


def grammar(path):
    """All that training does with a commands file, short of sound."""
    read = sources.read([path]).grammar
    schema = combinations.schema(combinations.of_grammar(read))
    examples.from_grammar(read, Phrasebook(read), settings.resolve("default"))
    return ClassDecoder(schema)


def predict(model, path):
    return earwise.load(model).predict(np.load(path), decoding.SAMPLE_RATE)


def cost(work, *arguments):
    started, before = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    work(*arguments)
    more = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3
    return f"{time.process_time() - started:.2f} s, {more:.0f} MB more"


def measure(name, work, *arguments):
    with ProcessPoolExecutor(1, get_context("forkserver")) as fresh:
        report(name, fresh.submit(cost, work, *arguments).result())


def grammars(options: argparse.Namespace) -> None:
    for floors in (1, 10):
        document = copy.deepcopy(large_grammar.GRAMMAR)
        devices = document["lists"]["device"]
        devices["values"] = [f"{device} {floor}" for device in devices["values"] for floor in range(floors)]
        (path := options.work / "grown.yaml").write_text(yaml.safe_dump(document))
        measure(f"{len(devices['values']):,} devices", grammar, path)


def tables(options: argparse.Namespace) -> None:
    for count in (20_000, 200_000):
        rows = [["conversation", "speaker", "text", "acts"]]
        rows += [[n // 20, "agent", f"This is turn {n} of the table", "inform|ask"] for n in range(count)]
        with (options.work / "grown.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        book.save(options.work / "grown.xlsx")
        for name in ("grown.csv", "grown.xlsx"):
            measure(f"{count:,} turns in {name}", sources.read, [options.work / name])


def clips(options: argparse.Namespace) -> None:
    talk = [decoding.read(path, max_seconds=60) for path in decoding.files_in(options.data / "not-commands")]
    for seconds in (60, 600):
        np.save(
            path := options.work / "grown.npy",
            np.resize(np.concatenate(talk), seconds * decoding.SAMPLE_RATE),
        )
        measure(f"A clip of {seconds} s of talk", predict, options.work / "default", path)


if __name__ == "__main__":
    main(argparse.ArgumentParser(description=__doc__), [grammars, tables, clips])
