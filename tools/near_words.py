"""Words that are easily taken for each other, as far as their spelling shows it."""

import re
from functools import cache

from rapidfuzz import distance, process

from earwise.core.seeding import one_of


class NearWords:
    def __init__(self, words):
        self.words, self._nearest = sorted(words), cache(self._find_nearest)

    def sounding_like(self, word, rng):
        teen_for_ty = re.sub("(teen|ty)$", lambda end: "ty" if end[0] == "teen" else "teen", word)
        return (
            teen_for_ty
            if teen_for_ty != word and teen_for_ty in self.words
            else one_of(self._nearest(word), rng)
        )

    def _find_nearest(self, word):
        found = process.extract(word, self.words, scorer=distance.Levenshtein.normalized_similarity, limit=7)
        return [other for other, *_ in found if other.lower() != word.lower()]
