"""How a recogniser writes words as tokens."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from earwise.core.errors import ModelError
from earwise.core.labels import letters

Tokens = tuple[int, ...]

MINUS_SIGN = " -"
PUNCTUATION = (",", ".", "-", "?", "!", ":", "/", MINUS_SIGN, "...")
# Like a hesitation, the marks that open a Spanish sentence can come before any word, and say nothing.
HESITATIONS = (" uh", " um", " Uh", " Um", " ¿", " ¡")
LONGEST_NUMERAL = 4  # digits in one token


class Vocabulary(ABC):
    is_open = True  # whether it can write any word
    end: int  # the token that ends a sentence
    numerals: dict[int, str]  # the tokens that are digits, with their text
    words_with_digits: Mapping[str, list[Tokens]] = {}  # that cannot be put together from `numerals`
    suppression: np.ndarray  # [vocabulary]: -inf for the tokens that are no part of a transcript, else 0

    @abstractmethod
    def spellings(self, forms: Sequence[str]) -> Iterable[tuple[str, Tokens]]:
        """Ways to write a word, as text and tokens, with and without a space before, likeliest first."""

    @abstractmethod
    def text(self, tokens: Tokens) -> str: ...

    @abstractmethod
    def single_tokens(self, texts: Iterable[str]) -> dict[int, str]:
        """Those of the texts that are one token."""

    @cached_property
    def punctuation(self) -> dict[int, str]:
        return self.single_tokens(PUNCTUATION)

    @cached_property
    def hesitations(self) -> dict[int, str]:
        return self.single_tokens(HESITATIONS)


class Tokenized(Vocabulary):
    """The vocabulary of a Hugging Face tokenizer."""

    def __init__(self, tokenizer_json: bytes, size: int, end: int, suppressed: Iterable[int] = ()) -> None:
        from tokenizers import Tokenizer  # Models with no recogniser start sooner without it.

        self._tokenizer, self.end = Tokenizer.from_buffer(tokenizer_json), end
        self.suppression = np.zeros(size, np.float32)
        self.suppression[[*suppressed, *self._tokenizer.get_added_tokens_decoder()]] = -np.inf
        self.suppression[end] = 0

    def encode(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def spellings(self, forms: Sequence[str]) -> Iterable[tuple[str, Tokens]]:
        return ((space + form, self.encode(space + form)) for form in forms for space in (" ", ""))

    def text(self, tokens: Tokens) -> str:
        return str(self._tokenizer.decode(list(tokens)))

    def single_tokens(self, texts: Iterable[str]) -> dict[int, str]:
        encoded = ((self.encode(text), text) for text in texts)
        return {
            tokens[0]: text
            for tokens, text in encoded
            if len(tokens) == 1 and not self.suppression[tokens[0]]
        }

    @cached_property
    def numerals(self) -> dict[int, str]:  # type: ignore[override]
        digits = (
            f"{number:0{length}}" for length in range(1, LONGEST_NUMERAL + 1) for number in range(10**length)
        )
        # Byte-level tokenizers write a space as Ġ.
        found = (
            (self._tokenizer.token_to_id(space + text), space + text)
            for text in digits
            for space in ("", "Ġ")
        )
        return {token: text.replace("Ġ", " ") for token, text in found if token is not None}


class Listed(Vocabulary):
    """The words of one grammar and no others, which is all that a model of format 1 knows."""

    is_open = False

    def __init__(self, words_json: bytes, size: int, end: int) -> None:
        """The JSON gives, for each word's letters or each mark, the tokens of each way to write it."""
        self._words = {word: list(map(tuple, ways)) for word, ways in json.loads(words_json).items()}
        self.end, self.suppression = end, np.zeros(size, np.float32)
        # Each form is listed without a space before it, and then with one.
        self.numerals = {
            tokens[0]: " " * (index % 2) + word
            for word, ways in self._words.items()
            for index, tokens in enumerate(ways)
            if word.isdigit() and len(tokens) == 1
        }
        self.words_with_digits = with_digits = dict[str, list[Tokens]]()
        for word, ways in self._words.items():
            for tokens in ways if any(map(str.isdigit, word)) else []:
                if tokens[1:]:
                    with_digits.setdefault(self._with_point(word, tokens), []).append(tokens)

    def _with_point(self, word: str, tokens: Tokens) -> str:
        """2.5 is listed under "25", and only its tokens show the point."""
        if [tokens[-2:-1]] != self._words["."]:
            return word
        decimals = len(self.numerals.get(tokens[-1], "0"))
        return f"{word[:-decimals]}.{word[-decimals:]}"

    def spellings(self, forms: Sequence[str]) -> Iterable[tuple[str, Tokens]]:
        return ((f" {form}", tokens) for form in forms[:1] for tokens in self._words.get(letters(form), []))

    def text(self, tokens: Tokens) -> str:
        raise ModelError("A model of format 1 cannot write free text. Build or train it again.")

    def single_tokens(self, texts: Iterable[str]) -> dict[int, str]:
        return {self._words[text][0][0]: text for text in texts if text in self._words}
