"""Long numbers are masked however they are said, and everyday numbers are not."""

import random

import pytest
from unicode_rbnf import RbnfEngine

from earwise.apps.reports.masking import Masker
from earwise.grammar.numbers import spoken_forms

ENGLISH = Masker("en")


@pytest.mark.parametrize(
    "number",
    [
        "4111111111111111",
        "4111 1111-1111 1111",
        "415) 555.0134",
        "4-1-1-1, 1-1-1-1",
        "٠٥٠١٢٣٤٥٦٧",
        "５５５０１３４",
        "Five five five, oh one three four",
        "oh seven seven double oh, nine triple oh",
        "double four double five double six",
        "four one um five... uh, five five [noise] zero 1 3",
        "forty-one eleven, twenty two thirty",
        "eight hundred five five five twelve hundred",
        "five five five one to three for",
        "4000 0000 0000 0000",
    ],
)
def test_a_long_number_is_masked(number):
    assert ENGLISH.text(f"Sure, it is {number} thanks.") == "Sure, it is •••• thanks."


@pytest.mark.parametrize(
    "text",
    [
        "A table for two at 7:30, or from 10:30 to 11:45.",
        "Pay $1,250.00 or 250,000 euros on the 3rd.",
        "It is one hundred and thirty seven dollars, yes one hundred and thirty seven dollars.",
        "three forty five p m, okay three forty five p m",
        "I was a customer from 2019 to 2021.",
        "Oh, no one told me. I want to go to the fire station to pay for one or two.",
        "Someone often attends at room 12345.",
    ],
)
def test_everyday_numbers_stay(text):
    assert ENGLISH.text(text) == text


def test_words_between_the_parts_of_a_number_stay_and_do_not_save_it():
    assert ENGLISH.text("four one you know one one like two two") == "•••• you know •••• like ••••"
    assert ENGLISH.text("4111 and then the next bit is 1234") == "•••• and then the next bit is ••••"


@pytest.mark.parametrize("speakers", [["caller", "agent"] * 3, [None] * 6])
def test_a_number_is_masked_over_several_turns(speakers):
    texts = [
        "my number is five eight eight",
        "okay, I have got that, go on",
        "seven five",
        "mhm",
        "two nine",
        "bye",
    ]
    assert ENGLISH.turns(texts, speakers) == ["my number is ••••", texts[1], "••••", "mhm", "••••", "bye"]


def test_a_long_interruption_does_not_save_a_number_and_its_echo_is_masked_too():
    texts = ["415 5", "415 5" + ", please bear with me" * 6, "550"]
    masked = ENGLISH.turns(texts, ["caller", "agent", "caller"])
    assert not any(character.isdigit() for character in "".join(masked))


@pytest.mark.parametrize(
    ("language", "before", "number"),
    [
        ("de", "Nummer: ", "null eins sieben zwo, äh, dreiundzwanzig fünf und vierzig"),
        ("fr", "c'est le ", "zero six, quatre-vingt-douze, soixante et onze"),
        ("es", "es el ", "seiscientos doce, ciento treinta y cuatro"),
        ("ar", "رقمي ", "صفر خمسة اثنين وثلاثة أربعة سبعة"),
        ("ru", "номер ", "девятьсот шестнадцать сто двадцать три"),
        ("zh", "我的号码是", "幺三八零零一三八"),
        ("th", "เบอร์", "ศูนย์แปดหนึ่งสามสี่เก้า"),
    ],
)
def test_other_languages_are_masked_whatever_the_model_says_its_language_is(language, before, number):
    for known in (language, None):
        assert Masker(known).text(f"{before}{number}.") == f"{before}••••."


def test_a_number_word_is_masked_with_its_accents():
    assert Masker("ar").text("خمسةٌ " * 6).strip() == "••••"


def test_a_card_number_is_masked_in_every_language_that_can_be_spelled():
    rng = random.Random(0)
    for code in RbnfEngine.get_supported_languages():
        language = code.lower().replace("_", "-")
        for size in (1, 2):
            parts = [spoken_forms(rng.randrange(10**size), language)[0] for _ in range(16 // size)]
            left = Masker(language).text(", ".join(parts)).replace("••••", "").replace(",", "").split()
            assert set(left) <= {"deg", "puluh"}, language  # The "-ty" of Welsh and of Sundanese can remain.


@pytest.mark.parametrize(
    ("name", "masked"),
    [
        ("in/+14155550134.wav", "in/+••••134.wav"),
        ("20240105-143000_415-555-0134.wav", "20240105-143000_••••134.wav"),
        ("2024-01-05_0171_2345678.wav", "2024-01-05_••••678.wav"),
        ("card4111111111111111.wav", "card••••1111.wav"),
        ("2024-01-05 14.30.00.wav", None),
        ("8998742ca3e14bed", None),
        ("12345678-1234-4321-8765-123456789abc.wav", None),
        ("call_00000017.wav", None),
    ],
)
def test_names_lose_telephone_numbers_and_keep_dates_and_hashes(name, masked):
    assert ENGLISH.numbered_name(name, 7) == (f"{masked} (result 7)" if masked else name)
