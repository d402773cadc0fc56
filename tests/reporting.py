"""Results that are made up for reports, and ways to read a report."""

import base64
import csv
import html
import io
import re
import zipfile
from dataclasses import replace

from conftest import ROOT

import earwise
from earwise.apps import reports
from earwise.apps.batch.jobs import Prediction
from earwise.commands import evaluate as command_evaluation
from earwise.commands.results import Alternative
from earwise.conversations.evaluate import compare
from earwise.conversations.results import SpeakerTimes, Times
from earwise.data.sources.turns import LabelledCall, LabelledTurn

RELEASED = ROOT / "tests" / "released" / "format-1"
HOSTILE = "=1+1<script>alert(1)"
TIMES = Times(100, 20, 30, {"agent": SpeakerTimes(35, 20, 45), "caller": SpeakerTimes(15, 20, 65)})


def attached(page, kind):
    return [base64.b64decode(content) for content in re.findall(rf'data:{kind};base64,([^"]+)', page)]


def downloaded(part):
    archive = zipfile.ZipFile(io.BytesIO(attached(part, "application/zip")[0]))
    return archive.read(archive.namelist()[0])


def downloaded_rows(part):
    return list(csv.DictReader(downloaded(part).decode("utf-8-sig").splitlines()))


def is_inert(page):
    return "<script" not in page and not re.search(r'(src|href)="(?!data:|#)', page)


def text_of(part):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", re.sub(r"</?bdi>", "", part))).split())


def section(page, title):
    [found] = [part for part in page.split("<section")[1:] if part.partition("<h2>")[2].startswith(title)]
    return found.partition("</section>")[0]


def rows_of(part):
    return [[text_of(f"<td{cell}") for cell in row.split("<td")[1:]] for row in part.split("<tr")[2:]]


def predicted(predictions, model, path, **options):
    list(reports.of_predictions(predictions, model, path, **options))
    return path.read_text()


def scored(scores, model, path, **options):
    reports.of_scores(scores, model, path, **options)
    return path.read_text()


def command(model, meaning, confidence, text=None):
    if confidence >= model.thresholds.of(meaning.intent):
        return earwise.Command(None, True, meaning.intent, meaning.slots, confidence, [], text=text)
    closest = Alternative(meaning.intent, meaning.slots, confidence)
    return earwise.Command(None, False, None, {}, confidence, [closest], text=text)


def command_scores(model, cases, name="clip.wav"):
    """Each case is a label, the closest meaning and its confidence."""
    clips = [command_evaluation.Clip(name, label, command(model, *answer)) for label, *answer in cases]
    return command_evaluation._scores(model, clips, synthetic_voices=False)


def turn(model, index, scores, text=None):
    scores = dict.fromkeys(model.acts, 0.0) | scores
    acts = [act for act in model.acts if scores[act] >= model.thresholds.of(act)]
    return earwise.Turn(("agent", "caller")[index % 2], 2 * index, 2 * index + 1.5, acts, scores, text)


def call_scores(model, cases, text="hello"):
    """One call. Each case is a turn's label and its scores."""
    turns = [turn(model, index, scores) for index, (_, scores) in enumerate(cases)]
    labels = [LabelledTurn(text=text, acts=label) for label, _ in cases]
    scores = compare([label for label, _ in cases], [found.acts for found in turns], 1)
    return replace(
        scores, predictions=[(LabelledCall("call", ROOT, tuple(labels)), earwise.Call(None, turns))]
    )


def checked_call(name, turns, reason=None, fails=()):
    checks = {check: check not in fails for check in ("greeted", "thanked")}
    return Prediction(name, earwise.Call(None, turns, reason, checks, TIMES))
