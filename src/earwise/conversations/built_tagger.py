"""A built model at run time: a transcript, matched to example sentences."""

from collections.abc import Sequence

import numpy as np
from pydantic import TypeAdapter

from earwise.conversations import matching, phrases
from earwise.conversations.matching import Group, Matcher
from earwise.conversations.tagging import Context, Encoded, Logits, Tagger
from earwise.engine import description, sentence_encoder
from earwise.engine.folder import Folder
from earwise.engine.sentence_encoder import SentenceEncoder
from earwise.engine.transcriber import Transcriber

GROUPS = TypeAdapter(list[Group])
# A call leaves its opening by two signs: the speaker has changed twice, and the caller has stated a need. Six
# changes stand in for a need that was not recognised.
OPENING_CHANGES, MOST_OPENING_CHANGES = 2, 6
FEWEST_WORDS = 3  # At the very start, a shorter turn, such as "hello", changes no speaker.


class BuiltTagger(Tagger):
    hears = reads = tells_roles = True

    def __init__(self, folder: Folder, job: description.Conversations, threads: int) -> None:
        assert job.recogniser
        self.job, groups = job, GROUPS.validate_json(folder.read(matching.EXAMPLES))
        graph, tokenizer = folder.read(sentence_encoder.GRAPH), folder.read(sentence_encoder.TOKENIZER)
        self.encoder = SentenceEncoder(graph, tokenizer, threads)
        self._matcher = Matcher(groups, job.roles, self.encoder)
        self._transcriber = Transcriber(folder, job.recogniser, threads)
        self.speakers = [group.roles for group in groups if group.kind == "act"]  # of each act
        self.callers = {role for group in groups if group.name == matching.NEED for role in group.roles}
        if (len(self.speakers), sum(g.kind == "reason" for g in groups)) != (len(job.acts), len(job.reasons)):
            raise ValueError("the examples are for other acts or reasons")

    def hear(self, samples: np.ndarray) -> Encoded:
        return self.read([self._transcriber(samples)])

    def read(self, texts: Sequence[str]) -> Encoded:
        match = self._matcher(texts[-1])
        roles = match.roles if match else np.zeros(len(self.job.roles))
        return Encoded(match, roles, texts[-1], is_noise=match is None)

    def context(self) -> Context:
        return _Progress(self)


class _Progress(Context):
    """Knows only the stage that the call has reached."""

    def __init__(self, tagger: BuiltTagger) -> None:
        self._tagger, self._changes, self._has_need = tagger, -1, False
        self._last_speaker: str | None = None

    def add(self, encoded: Encoded, speaker: str | None, role: str | None) -> Logits:
        job, match = self._tagger.job, encoded.content
        if match is None:
            return Logits(np.full(len(job.acts), -np.inf), np.full(len(job.reasons), -np.inf))
        if self._has_need or self._changes > 0 or len(phrases.words_of(encoded.text or "")) >= FEWEST_WORDS:
            self._changes += speaker is None or speaker != self._last_speaker
            self._last_speaker = speaker
        has_need = self._has_need or self._changes >= MOST_OPENING_CHANGES
        stage = 2 * (self._changes >= OPENING_CHANGES) + has_need
        self._has_need |= match.states_need and (role is None or role in self._tagger.callers)
        may_say = [not roles or role is None or role in roles for roles in self._tagger.speakers]
        return Logits(np.where(may_say, match.acts[stage], -np.inf), match.reasons[stage])
