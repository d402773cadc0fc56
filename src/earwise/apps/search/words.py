"""Finds words in what was said, whatever their case, accents and punctuation."""

import itertools
import re
import unicodedata

from earwise.core.errors import SettingsError

MAX_CHARACTERS = 500

_ACCENTS = re.compile("[\u0300-\u036f\u064b-\u065f]")  # Latin, Greek and Cyrillic accents, and Arabic vowels
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese set no word apart.
_SPACED_LETTER = rf"[^\W_{_UNSPACED}]"
_QUOTES = '"\u201c\u201d\u201e\u00ab\u00bb'
_TERM = re.compile(f"[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]?|([^\\s{_QUOTES}]+)")


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())


class Words:
    """A query. Every term must occur: a whole word, a "phrase in quotes", or the start of a word with *."""

    def __init__(self, query: str) -> None:
        if len(query) > MAX_CHARACTERS:
            raise SettingsError(f"A search may have up to {MAX_CHARACTERS} characters.")
        self._words: list[str] = []
        self._patterns = []
        for phrase, word in _TERM.findall(folded(query)):
            spaced = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in phrase or word)
            if words := spaced.split():
                self._words += words
                self._patterns.append(_pattern(words, is_prefix=(phrase or word).endswith("*")))
        if not self._patterns:
            raise SettingsError(f"There is no word to search for in '{query}'.")

    def may_be_in(self, folded_text: str) -> bool:
        """A quick test, which never misses."""
        return all(word in folded_text for word in self._words)

    def are_in(self, folded_text: str) -> bool:
        return self.may_be_in(folded_text) and all(pattern.search(folded_text) for pattern in self._patterns)

    def parts(self, text: str) -> list[tuple[str, bool]]:
        """The text in pieces, each with whether it was searched for."""
        letters = list(map(folded, text))
        origins = [index for index, letter in enumerate(letters) for _ in letter] + [len(text)]
        is_found = [False] * len(text)
        for match in (match for pattern in self._patterns for match in pattern.finditer("".join(letters))):
            start, end = origins[match.start()], origins[match.end()]
            is_found[start:end] = [True] * (end - start)
        runs = itertools.groupby(zip(text, is_found, strict=True), key=lambda pair: pair[1])
        return [("".join(character for character, _ in run), found) for found, run in runs]


def _pattern(words: list[str], is_prefix: bool) -> re.Pattern[str]:
    before = f"(?<!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, words[0]) else ""
    after = f"(?!{_SPACED_LETTER})" if re.match(_SPACED_LETTER, words[-1][-1]) else ""
    return re.compile(before + r"[\W_]+".join(map(re.escape, words)) + (r"\w*" if is_prefix else after))
