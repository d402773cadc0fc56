"""Hides long runs of digits, such as card and telephone numbers, since reports get passed around.

A group is numbers with no word between them. Groups make a run if they are near each other, either in the
whole call or in what one speaker says, so a number is found when it is read out in parts.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from earwise.apps.reports.number_words import UNSPACED, NumberWords, Numeral, languages_in

MASK = "••••"
LONG_DIGITS, LONG_DIGITS_IN_NAMES = 6, 7
NEAR_WORDS = 2  # Any two groups join over this many words, which may be fillers of any language.
DICTATION_WORDS = 12  # Parts of a dictated number join over this many, such as "and the next four, please".
PART_DIGITS = 3  # A part has this many digits, or else is nearly all of its turn.

_HESITATION = r"\[[^\]\d]{0,20}\]|<[^>\d]{0,20}>|\b(?:[uaäeöø]+h+m*|[uäe]m+|e+r+m*|e+u+h+|h*m+h?m+|hm)\b"
_WORD = re.compile(rf"{_HESITATION}|([{UNSPACED}]{{1,3}}|\w[^\s,.;:!?/{UNSPACED}]*)", re.IGNORECASE)
# What a recogniser writes for a digit. It counts as one only right after another.
_HOMOPHONE = re.compile(r"\W*\b(to|too|for|won|ate)\b", re.IGNORECASE)
_CURRENCY = r"[$¢£¥\u20a0-\u20c0]"
_BEFORE_AMOUNT = re.compile(rf"{_CURRENCY} ?$")
_AFTER_AMOUNT = re.compile(rf" ?({_CURRENCY}|%|(dollar|euro|pound|cent|percent)s?\b)", re.IGNORECASE)
_AMOUNT = re.compile(r"(\d{1,6}|\d{1,3}([,. ]\d{3}){1,2})([.,]\d\d)?")
_AFTER_TIME = re.compile(r" ?([ap]\.? ?m|o'clock|uhr)\b", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"[012]?\d:[0-5]\d")
_YEAR_OR_ROUND = re.compile(r"(19|20)\d\d|[1-9]\d?0{2,5}")
_IN_NAMES = re.compile(
    r"""
    (?<![^\W_])(?:
        [\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}                    # a UUID
        | (?=\d*[a-f])[\da-f]{16,}                                  # a hash
    )(?![^\W_])
    | (?<!\d)(?:19|20)\d\d-?(?:0\d|1[0-2])-?[0-3]\d                 # a date, and perhaps its time
      (?:[-_T ]?[0-2]\d[-_.:]?[0-5]\d(?:[-_.:]?[0-5]\d)?(?![-. ]?\d{3,4}(?!\d)))?(?!\d)
    | (?P<number>\d(?:[-_. ()]{0,2}\d)*)
    """,
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class _Group:
    turn: int
    start: int
    end: int
    numbers: list[str]  # in digits
    words_before: int  # in its turn
    is_alone: bool  # Its turn has hardly any other words.


_Run = list[tuple[int, _Group]]  # Each group comes with the count of words before it in all turns.


class Masker:
    """Looks for number words in the model's language, in English, and in any other that a text shows."""

    def __init__(self, language: str | None, is_on: bool = True) -> None:
        self.is_on, self._languages = is_on, ["en", language or "en"]

    def text(self, text: str) -> str:
        return self.turns([text])[0]

    def turns(self, texts: Sequence[str], speakers: Sequence[str | None] = ()) -> list[str]:
        """Mask the texts of a call's turns, which are in the order in which they were said."""
        masked = list(texts)
        if not self.is_on or not any(texts):
            return masked
        words = _number_words((*languages_in(" ".join(texts), self._languages), *self._languages))
        parsed = [_groups(turn, text, words.find(text)) for turn, text in enumerate(texts)]
        by_speaker = defaultdict(list)
        for speaker, parsed_turn in zip(speakers, parsed, strict=False):
            by_speaker[speaker].append(parsed_turn)
        hidden = {
            (group.turn, group.start, group.end)
            for turns in (parsed, *by_speaker.values())
            for run in _runs(turns)
            if _is_long([group for _, group in run])
            for _, group in run
        }
        for turn, start, end in sorted(hidden, reverse=True):
            masked[turn] = masked[turn][:start] + MASK + masked[turn][end:]
        return masked

    def name(self, name: str) -> str:
        """Recordings are often named for the caller's number. Dates, hashes and the last digits stay."""
        return _IN_NAMES.sub(_masked_in_name, name) if self.is_on else name

    def numbered_name(self, name: str, number: int) -> str:
        """A masked name may fit several results, so it is given the number of its own."""
        masked = self.name(name)
        return name if masked == name else f"{masked} (result {number})"


_number_words = lru_cache(32)(NumberWords)


def _masked_in_name(match: re.Match[str]) -> str:
    digits = re.sub(r"\D", "", match["number"] or "")
    # Zeros that pad a counter do not count, but a telephone number may start with two.
    if len(digits.lstrip("0") if digits.startswith("000") else digits) < LONG_DIGITS_IN_NAMES:
        return match[0]
    return MASK + digits[-min(len(digits) // 3, 4) :]


def _count_words(text: str) -> int:
    return sum(map(bool, _WORD.findall(text)))


def _groups(turn: int, text: str, numerals: list[Numeral]) -> tuple[list[_Group], int]:
    """The groups of a turn, and the count of its other words."""
    found: list[tuple[int, list[Numeral]]] = []
    words = end = 0
    for numeral in _with_homophones(text, numerals):
        words += _count_words(text[end : numeral.start])
        if not found or found[-1][0] != words:
            found.append((words, []))
        found[-1][1].append(numeral)
        end = numeral.end
    words += _count_words(text[end:])
    groups = (
        _Group(turn, members[0].start, members[-1].end, _numbers(members), before, words <= NEAR_WORDS + 1)
        for before, members in found
    )
    return [group for group in groups if not _is_amount_or_time(text, group)], words


def _with_homophones(text: str, numerals: list[Numeral]) -> Iterator[Numeral]:
    for numeral, limit in zip(numerals, [*(n.start for n in numerals[1:]), len(text)], strict=False):
        yield numeral
        end = numeral.end
        while (
            numeral.is_spelled and len(numeral.digits) == 1 and (word := _HOMOPHONE.match(text, end, limit))
        ):
            end = word.end()
            yield Numeral(*word.span(1), "2", False)


def _numbers(numerals: Iterable[Numeral]) -> list[str]:
    """The words "three hundred" and "five" make one number, and "three" and "five" make two."""
    numbers: list[str] = []
    total = 0  # the last number, if it was spelled
    for numeral in numerals:
        value = int(numeral.digits) if numeral.is_spelled else 0
        if value in (100, 1_000, 10_000, 1_000_000) and 0 < total < value:
            total *= value
        elif value and total and total % max(100, 10 ** len(numeral.digits)) == 0:
            total += value
        else:
            total = value
            numbers.append(numeral.digits)
            continue
        numbers[-1] = str(total)
    return numbers


def _is_amount_or_time(text: str, group: _Group) -> bool:
    written = text[group.start : group.end]
    has_unit = _BEFORE_AMOUNT.search(text, max(group.start - 2, 0), group.start) or _AFTER_AMOUNT.match(
        text, group.end
    )
    is_one_number = _AMOUNT.fullmatch(written) or _AMOUNT.fullmatch("+".join(group.numbers))
    is_said_time = _count_digits([group]) <= 4 and _AFTER_TIME.match(text, group.end)
    return bool((has_unit and is_one_number) or is_said_time or _TIME_OF_DAY.fullmatch(written))


def _runs(turns: Iterable[tuple[list[_Group], int]]) -> list[_Run]:
    singles, position = [], 0
    for groups, words in turns:
        singles += [[(position + group.words_before, group)] for group in groups]
        position += words
    parts = [
        run
        for run in _joined(singles, NEAR_WORDS)
        if _count_digits(group for _, group in run) >= PART_DIGITS or any(group.is_alone for _, group in run)
    ]
    return _joined(parts, DICTATION_WORDS)


def _joined(runs: list[_Run], most_words: int) -> list[_Run]:
    joined: list[_Run] = []
    for run in runs:
        if not joined or run[0][0] - joined[-1][-1][0] > most_words:
            joined.append([])
        joined[-1] += run
    return joined


def _count_digits(groups: Iterable[_Group]) -> int:
    return sum(len(number) for group in groups for number in group.numbers)


def _is_long(groups: list[_Group]) -> bool:
    """Two years or round numbers, as in "from 2019 to 2021", are no long number."""
    are_ordinary = all(_YEAR_OR_ROUND.fullmatch(" ".join(group.numbers)) for group in groups)
    return _count_digits(groups) >= LONG_DIGITS and not (are_ordinary and len(groups) <= 2)
