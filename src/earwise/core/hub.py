"""Pretrained files, from the local Hugging Face cache or else from the hub."""

import logging
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import RemoteEntryNotFoundError, RevisionNotFoundError
from huggingface_hub.file_download import repo_folder_name

from earwise.core.errors import ModelError

log = logging.getLogger(__name__)

LARGE_DOWNLOAD_BYTES = 500e6
WEIGHTS = "model.safetensors"
# These are the files that Earwise reads from the folder of a model or of a voice.
MODEL_FILES = (WEIGHTS, "config.json", "generation_config.json", "tokenizer.json", "*.onnx", "*.onnx.json")


def fetch(repository: str, filename: str) -> Path:
    """One file of a hub repository or of a local folder. Once downloaded, it needs no network.

    The files of one folder come from one revision, so the parent of any of them is the model's folder.
    """
    if Path(repository).is_dir():
        if not (path := Path(repository, filename)).is_file():
            raise ModelError(f"{repository}: the folder has no {filename}.")
        return path
    try:
        return _from_one_revision(repository, filename)
    except ModelError:
        raise
    except Exception as error:  # The hub's errors share no base class with those of its HTTP client.
        raise ModelError(
            f"Could not download {filename} of '{repository}' from huggingface.co ({type(error).__name__}). "
            "Check the name and the network. Each file is downloaded once; after that, no network is needed."
        ) from error


def _from_one_revision(repository: str, filename: str) -> Path:
    folder = Path(filename).parent
    snapshot = _best_snapshot(repository, folder)
    if snapshot and (snapshot / filename).is_file():
        return snapshot / filename
    if filename == WEIGHTS:
        _announce(repository, filename)
    if not snapshot:
        return Path(hf_hub_download(repository, filename))
    try:
        return Path(hf_hub_download(repository, filename, revision=snapshot.name))
    except RemoteEntryNotFoundError, RevisionNotFoundError:  # The file is newer, or the revision is gone.
        path = Path(hf_hub_download(repository, filename))
    outdated = _model_files(snapshot / folder)
    if path == snapshot / filename or not outdated:
        return path
    for file in outdated:
        hf_hub_download(repository, (folder / file.name).as_posix())
    # The caller may already hold the folder of the old revision.
    raise ModelError(
        f"The cached revision of '{repository}' cannot supply {filename}, so the model was downloaded anew. "
        "Run the command again."
    )


def _announce(repository: str, filename: str) -> None:
    """A large download is a warning, so that a program which has not set up logging shows it too."""
    size = 0
    with suppress(Exception):  # The download that follows reports any failure.
        size = get_hf_file_metadata(hf_hub_url(repository, filename)).size or 0
    if size:
        level, message = (
            logging.WARNING if size >= LARGE_DOWNLOAD_BYTES else logging.INFO,
            "Downloading '%s' (%.1f GB) into %s. This happens only once.",
        )
        log.log(level, message, repository, size / 1e9, constants.HF_HUB_CACHE)


def _best_snapshot(repository: str, folder: Path) -> Path | None:
    """The cached revision that holds the most of the model in `folder`, and of equals the one cached first.

    The cache's `main` is no guide: any program that downloads one file moves it to the newest commit.
    """

    def rank(snapshot: Path) -> tuple[bool, int, int]:
        times = [file.lstat().st_mtime_ns for file in snapshot.rglob("*") if file.is_file()]
        first_cached = min(times, default=snapshot.stat().st_mtime_ns)
        return (snapshot / folder / WEIGHTS).is_file(), len(_model_files(snapshot / folder)), -first_cached

    cached = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=repository, repo_type="model"))
    return max(filter(Path.is_dir, cached.glob("snapshots/*")), key=rank, default=None)


def _model_files(folder: Path) -> list[Path]:
    return [file for pattern in MODEL_FILES for file in folder.glob(pattern) if file.is_file()]


def version(folder: Path) -> tuple[str, int, int]:
    """Names a model's weights, for cache keys."""
    weights = (folder / WEIGHTS).resolve()
    return str(weights), weights.stat().st_size, weights.stat().st_mtime_ns
