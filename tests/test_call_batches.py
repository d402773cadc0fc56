"""Batches of calls: what a resumed run predicts again, and what its report shows."""

import shutil

from reporting import RELEASED, checked_call, predicted, rows_of, section

import earwise
from earwise.apps.batch import jobs, journal


def test_a_turns_table_resumes_from_another_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "calls").mkdir()
    shutil.copy(RELEASED / "clip.flac", folder)
    model, options = earwise.load(RELEASED / "speech"), jobs.Options()

    def count_of_predicted(table, end):
        (folder / "turns.csv").write_text(f"conversation,path,start,end\nfirst,clip.flac,0,{end}\n")
        done = []

        def run(todo):
            done.extend(todo)
            return (job.run(model) for job in todo)

        with journal.opened(tmp_path / "results.jsonl", model, options) as kept:
            [prediction] = kept.completed(jobs.plan(model, [table], options), run)
        assert [turn.end for turn in prediction.result.turns] == [end]
        return len(done)

    monkeypatch.chdir(tmp_path)
    assert count_of_predicted("calls/turns.csv", 0.5) == 1
    monkeypatch.chdir(folder)
    assert count_of_predicted("turns.csv", 0.5) == 0
    assert count_of_predicted("turns.csv", 0.6) == 1


def test_a_report_says_so_if_no_call_fits_a_reason(tmp_path):
    model, calls = earwise.load(RELEASED / "speech"), [checked_call("mute", [])]
    assert "Reasons for calling" not in predicted(calls, model, tmp_path / "report.html")
    model.reasons = ["pay bill"]
    reasons = section(predicted(calls, model, tmp_path / "report.html"), "Reasons")
    assert rows_of(reasons) == [["(none fits)", "100.0%", "1", "0"]]
