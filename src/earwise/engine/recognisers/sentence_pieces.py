"""The vocabulary of a Parakeet. Some write only lower-case English words, with no numerals or punctuation."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from string import digits

import numpy as np

from earwise.engine.recognisers.vocabulary import Tokens, Vocabulary

WORD_START = "\N{LOWER ONE EIGHTH BLOCK}"  # SentencePiece's space

_RESPELLINGS = str.maketrans({"æ": "ae", "œ": "oe", "þ": "th", "ð": "th", "ŋ": "ng", "ə": "e"})
_LATIN_LETTER = re.compile(r"LATIN SMALL LETTER (?:\w+ )?([A-Z])(?: WITH .*)?")  # as Unicode names it


class SentencePieces(Vocabulary):
    def __init__(self, tokenizer_json: bytes, size: int, end: int) -> None:
        from tokenizers import Tokenizer  # Models with no recogniser start sooner without it.

        tokenizer = Tokenizer.from_buffer(tokenizer_json)
        self._model, self.end = tokenizer.model, end
        added = tokenizer.get_added_tokens_decoder()
        special = {token for token, text in added.items() if not text.content.isdigit()}
        self._pieces = [
            "" if token in special else (tokenizer.id_to_token(token) or "").replace(WORD_START, " ")
            for token in range(size)
        ]
        self._characters = {piece for piece in self._pieces if len(piece) == 1}
        # A number is a space and then its digits, one by one.
        self.numerals = self.single_tokens(f" {digits}") if self._characters.issuperset(digits) else {}
        self.suppression = np.array([0 if piece else -np.inf for piece in self._pieces], np.float32)
        self.suppression[end] = 0

    def spellings(self, forms: Sequence[str]) -> Iterable[tuple[str, Tokens]]:
        found: dict[Tokens, str] = {}
        for text, spelling in self._nearest_spellings(forms):
            # Forms that differ only in case may have the same tokens.
            found.setdefault(self._encode(spelling), text)
        return [(text, tokens) for tokens, text in found.items()]

    def text(self, tokens: Tokens) -> str:
        return "".join(self._pieces[token] for token in tokens)

    def single_tokens(self, texts: Iterable[str]) -> dict[int, str]:
        return {self._pieces.index(text): text for text in texts if text in self._pieces}

    def _nearest_spellings(self, forms: Sequence[str]) -> Iterator[tuple[str, str]]:
        """A number has none, as the grammar also holds it in words. Nor has a word in another script."""
        for form in forms:
            spelling = "".join(map(self._transliterated, form))
            if spelling.strip("'.,") and not any(map(str.isdigit, form)):
                yield f" {form}", f" {spelling}"
                yield form, spelling
                if form.isupper() and spelling.isalpha():  # An acronym may be heard letter by letter.
                    yield f" {form}", "".join(f" {letter}" for letter in spelling)

    def _transliterated(self, character: str) -> str:
        if character in self._characters:
            return character
        plain = unicodedata.normalize("NFKD", character).casefold().translate(_RESPELLINGS)
        return "".join(map(self._nearest_character, plain))

    def _nearest_character(self, character: str) -> str:
        if character not in self._characters:
            latin = _LATIN_LETTER.fullmatch(unicodedata.name(character, ""))
            character = latin[1].lower() if latin else ""
        return character if character in self._characters else ""

    def _encode(self, text: str) -> Tokens:
        """The whole tokenizer would put a space before any text, so its model is asked directly."""
        words = re.findall(" ?[^ ]+", text)
        return tuple(
            piece.id for word in words for piece in self._model.tokenize(word.replace(" ", WORD_START))
        )
