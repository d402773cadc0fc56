"""Has the built model label the calls that an acts file comes with, so that a network can learn from them."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from earwise.conversations import raw_calls, transcripts
from earwise.conversations.model import ConversationModel
from earwise.core.errors import SourceError, some
from earwise.core.progress import track
from earwise.core.settings import Settings
from earwise.data.sources import ConversationData
from earwise.data.sources.acts_file import ActsFile
from earwise.data.sources.turns import NO_REASON, LabelledCall, LabelledTurn, all_turns

log = logging.getLogger(__name__)

# Beside labelled turns, all the guesses together weigh this share of the labels, within the bounds.
GUESS_SHARE, GUESS_WEIGHTS = 0.5, (0.05, 0.5)
EXAMPLES_AN_ACT = 6  # that are spoken
EXAMPLES = Path("The acts file")  # the source of the calls that are made of its examples


def label(sources: ConversationData, settings: Settings) -> tuple[ConversationData, list[LabelledCall]]:
    """The sources with guesses wherever they have no labels, and calls that are made of the examples.

    Test calls are left as they are.
    """
    file, tests = sources.acts_file, [call for call in sources.calls if call.split == "test"]
    assert file
    calls = [call for call in sources.calls if call.split != "test"]
    if sources.recordings:
        listed = {
            str(Path(turn.audio).resolve())
            for turn in all_turns(sources.calls)
            if isinstance(turn.audio, Path)
        }
        calls += raw_calls.read(sources.recordings, sources.speakers, listed)[0]
    if not calls:
        raise SourceError(
            "An acts file needs calls to train on: add a folder of recordings, or a turns table. "
            "For a model from the file alone, use 'earwise build'."
        )
    calls, teacher = transcripts.with_text(calls, settings)[0], raw_calls.teacher(file, settings)
    labelled = set().union(*(call.acts for call in calls))
    count, turns = sum(len(call.labelled) for call in calls), len(all_turns(calls))
    least, most = GUESS_WEIGHTS
    weight = min(max(GUESS_SHARE * count / max(turns - count, 1), least), most) if count else 1
    # That the teacher finds no reason says nothing, unless it knows all of them.
    reasons = {call.reason for call in calls if call.reason} - {NO_REASON}
    otherwise = NO_REASON if teacher.reasons and reasons <= set(teacher.reasons) else None
    guessed = [_guessed(call, teacher, labelled, weight) for call in track(calls, "Labelling", len(calls))]
    guessed = [replace(call, reason=call.reason or otherwise) for call in guessed]
    found = set().union(*(call.acts for call in guessed))
    if unseen := [act for act in teacher.acts if act not in found]:
        log.warning("No turn of the calls has %s, so only the examples teach that.", some(unseen))
    spoken = [_guessed(call, teacher, labelled, weight, keeps_acts=True) for call in _of_examples(file)]
    return replace(sources, calls=guessed + tests), spoken


def reason_examples(file: ActsFile) -> list[LabelledCall]:
    """A call of one turn for each."""
    return [
        LabelledCall(text, EXAMPLES, (LabelledTurn(text=text, place=str(EXAMPLES), acts=()),), reason=name)
        for name, reason in file.reasons.items()
        for text in reason.examples[:EXAMPLES_AN_ACT]
    ]


def _guessed(
    call: LabelledCall,
    teacher: ConversationModel,
    labelled: set[str],
    weight: float,
    keeps_acts: bool = False,
) -> LabelledCall:
    """A turn's labels settle every act that occurs among the `labelled` ones. The teacher guesses the rest.

    With `keeps_acts`, the turns' acts are true, but are not all that they have.
    """
    # The teacher gives a role in place of a placeholder, where it would leave a person's name.
    names = dict.fromkeys(
        turn.speaker for turn in call.turns if turn.speaker and turn.speaker not in teacher.roles
    )
    placeholders = {name: f"channel {number}" for number, name in enumerate(names)}
    result = teacher.predict(
        turns=[
            replace(turn, speaker=placeholders.get(turn.speaker or "", turn.speaker)) for turn in call.turns
        ]
    )
    turns = []
    for turn, guess in zip(call.turns, result.turns, strict=True):
        settled = set() if turn.acts is None or keeps_acts else labelled
        acts = dict.fromkeys([*(turn.acts or ()), *(act for act in guess.acts if act not in settled)])
        weights = dict.fromkeys(labelled - settled, 0.0)
        weights |= {act: weight for act in teacher.acts if act not in settled}
        doubts = tuple(sorted(weights.items()))
        turns.append(replace(turn, speaker=guess.speaker, acts=tuple(acts), act_weights=doubts))
    return replace(call, turns=tuple(turns), reason=call.reason or result.reason)


def _of_examples(file: ActsFile) -> Iterator[LabelledCall]:
    """Each call has one example of each act that has another left, in the order of the file."""
    for number in range(EXAMPLES_AN_ACT):
        turns = tuple(
            LabelledTurn(speaker=act.speaker, text=act.examples[number], place=str(EXAMPLES), acts=(name,))
            for name, act in file.acts.items()
            if number < len(act.examples)
        )
        if turns:
            yield LabelledCall(f"examples {number + 1}", EXAMPLES, turns)
