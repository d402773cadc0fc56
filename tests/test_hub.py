"""The real hub client and cache, against a hub on loopback that gets new commits."""

import hashlib
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, hf_hub_download

from earwise.core import hub
from earwise.core.errors import ModelError

NAME = "someone/model"
FILES = ["config.json", "model.safetensors", "tokenizer.json"]
OLD, NEW = "b" * 40, "a" * 40


@pytest.fixture
def commits(tmp_path, monkeypatch):
    """The files of each commit, of which the last is `main`. A file holds its commit and its name."""
    commits = {OLD: FILES}

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            revision, _, filename = self.path.partition("/resolve/")[2].partition("/")
            commit = list(commits)[-1] if revision == "main" else revision
            content = f"{commit} {filename}".encode()
            self.send_response(200 if (is_there := filename in commits.get(commit, [])) else 404)
            if not is_there:
                self.send_header("X-Error-Code", "EntryNotFound" if commit in commits else "RevisionNotFound")
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha1(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content)

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield commits
        server.shutdown()


def revisions(*filenames):
    return {hub.fetch(NAME, filename).read_text().split()[0] for filename in filenames}


def go_offline():
    constants.HF_HUB_OFFLINE = True  # The fixture restores it.


def test_a_later_file_comes_from_the_cached_revision(commits):
    folder = hub.fetch(NAME, "config.json").parent
    commits[NEW] = FILES
    assert revisions(*FILES) == {OLD}
    go_offline()
    assert {hub.fetch(NAME, filename).parent for filename in FILES} == {folder}


@pytest.mark.parametrize("fetched_by_others", [["README.md"], ["config.json"], FILES[:2], FILES])
def test_the_cache_stays_usable_when_another_program_fetches_a_new_commit(commits, fetched_by_others):
    revisions(*FILES)
    commits[NEW] = [*FILES, "README.md"]
    for filename in fetched_by_others:
        hf_hub_download(NAME, filename)
    go_offline()
    assert revisions(*FILES) == {OLD}


def test_a_whole_model_wins_over_an_earlier_part(commits):
    hf_hub_download(NAME, "config.json")
    commits[NEW] = FILES
    for filename in FILES:
        hf_hub_download(NAME, filename)
    go_offline()
    assert revisions(*FILES) == {NEW}


def test_a_voice_that_was_added_later_is_fetched_and_the_first_stays(commits):
    first, second = (["en/a/a.onnx", "en/a/a.onnx.json"], ["en/b/b.onnx", "en/b/b.onnx.json"])
    commits[OLD] = first
    revisions(*first)
    commits[NEW] = first + second
    assert revisions(*second) == {NEW}
    go_offline()
    assert (revisions(*first), revisions(*second)) == ({OLD}, {NEW})


def test_a_revision_that_is_gone_is_replaced_as_a_whole(commits):
    revisions(*FILES[:2])
    commits[NEW] = commits.pop(OLD)
    with pytest.raises(ModelError, match="Run the command again"):
        hub.fetch(NAME, "tokenizer.json")
    go_offline()
    assert revisions(*FILES) == {NEW}


def test_a_file_that_was_never_cached_is_named_offline(commits):
    revisions("config.json")
    go_offline()
    with pytest.raises(ModelError, match="Could not download tokenizer.json"):
        hub.fetch(NAME, "tokenizer.json")


@pytest.mark.parametrize(("gigabytes", "level"), [(2.4, logging.WARNING), (0.2, logging.INFO)])
def test_a_download_is_announced_before_it_starts_and_a_large_one_as_a_warning(
    commits, monkeypatch, caplog, gigabytes, level
):
    def fail(*_):
        raise OSError("There is no network.")

    caplog.set_level(logging.INFO, "earwise")
    monkeypatch.setattr(hub, "get_hf_file_metadata", lambda _: SimpleNamespace(size=gigabytes * 1e9))
    monkeypatch.setattr(hub, "hf_hub_download", fail)
    with pytest.raises(ModelError, match="Check the name and the network"):
        hub.fetch(NAME, hub.WEIGHTS)
    [record] = caplog.records
    assert record.levelno == level and f"Downloading '{NAME}' ({gigabytes} GB)" in record.message
