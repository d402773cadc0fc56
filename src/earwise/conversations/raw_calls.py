"""Recordings with no labels, as calls whose turns have speakers. Drafting and teaching start here."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from earwise.audio import call_files, decoding, turn_finding
from earwise.audio.segments import is_placeholder
from earwise.conversations import build
from earwise.conversations.model import ConversationModel
from earwise.core import plugins
from earwise.core.errors import AudioError, SourceError, some
from earwise.core.progress import track
from earwise.core.settings import Settings, Text
from earwise.data.sources.acts_file import Act, ActsFile
from earwise.data.sources.turns import LabelledCall, LabelledTurn
from earwise.engine.folder import Folder

log = logging.getLogger(__name__)


def read(
    sources: Sequence[Path], speakers: list[str] | None, known: Collection[str] = ()
) -> tuple[list[LabelledCall], int]:
    """The calls in folders and files, and the number that could not be read.

    A call is skipped if the resolved path of one of its files is `known`.
    """
    files = [
        file for source in sources for file in (decoding.files_in(source) if source.is_dir() else [source])
    ]
    folders = [source for source in sources if source.is_dir()]
    gathered = call_files.gather(list(map(str, dict.fromkeys(files))), speakers, folders)
    gathered = [
        call for call in gathered if not any(str(Path(file).resolve()) in known for file in call.files)
    ]
    calls, failed = [], 0
    for call in track(gathered, "Finding turns", len(gathered)):
        try:
            found = turn_finding.find(list(map(Path, call.files)), None, call.speakers)
        except AudioError as error:
            log.warning("%s The call is left out.", error)
            failed += 1
            continue
        if found:
            turns = tuple(LabelledTurn(**vars(replace(turn, place=call.files[0]))) for turn in found)
            calls.append(LabelledCall(call.name, Path(call.files[0]), turns))
        else:
            log.warning("%s holds no speech, and is left out.", call.files[0])
    if not calls and not known:
        raise SourceError(f"{some(sources)}: no turn was found in it.")
    return calls, failed


def teacher(file: ActsFile, settings: Settings) -> ConversationModel:
    """A built model for turns that have their text. The run's thresholds and text encoder are not for it."""
    recogniser = None if plugins.is_function(settings.text.recogniser or "") else settings.text.recogniser
    changes = {"threshold": build.THRESHOLD, "thresholds": {}, "text": Text(recogniser=recogniser)}
    built = build.build(file, settings.model_copy(update=changes))
    return ConversationModel(Folder.unsaved(Path("The built model"), *built))


def everyday_model(settings: Settings, speakers: list[str] | None) -> ConversationModel:
    """A model with no acts, which only tells the speakers' roles."""
    return teacher(ActsFile(acts={speaker: Act(speaker=speaker) for speaker in speakers or []}), settings)


def with_roles(calls: list[LabelledCall], model: ConversationModel) -> list[LabelledCall]:
    """Turns that have text get a role in place of no speaker, or of a name such as "channel 0"."""
    cast = []
    for call in track(calls, "Finding roles", len(calls)):
        if all(turn.speaker and not is_placeholder(turn.speaker) for turn in call.turns):
            cast.append(call)
            continue
        found = model.predict(turns=call.turns).turns
        turns = (
            replace(turn, speaker=result.speaker) for turn, result in zip(call.turns, found, strict=True)
        )
        cast.append(replace(call, turns=tuple(turns)))
    return cast
