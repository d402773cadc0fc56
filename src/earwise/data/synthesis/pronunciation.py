"""Changes to phonemes, so that a few English voices speak other languages and many accents."""

import re

import numpy as np

from earwise.core.seeding import one_of

# An English voice never learned these sounds, so it says the nearest ones it has, as a foreigner would.
TO_ENGLISH = str.maketrans(
    dict(
        zip(
            "ʁʀrɾɽxχçħɣʕqɢyʏøœɶɨɯɤɵʉβʋɸɕʂʑʐʝɲɳʎɭɫɟcʈɖɦɥ",
            "ɹɹɹɹɹhhʃhɡʔkɡuʊɜɜaɪuʌʊuvvfʃʃʒʒjnnllldktdhw",
            strict=True,
        )
    )
    | {"\N{COMBINING TILDE}": "n", "ʲ": "j"}
    | dict.fromkeys("ˤʰ\N{COMBINING CEDILLA}\N{COMBINING BRIDGE BELOW}0123456789-", "")
)

SLIP_CHANCES = (0, 0.08, 0.2)  # for each sound below; one of them is drawn for the sentence

# What speakers of other dialects, learners and hurried people say instead.
_NEIGHBOURS = {
    "oʊ": ["ɔː", "ɑː", "ɔ", "əʊ"],
    "əʊ": ["oʊ", "ɔː", "ɑː"],
    "eɪ": ["ɛ", "i", "ə"],
    "aɪ": ["ɑː", "ʌɪ", "ɔɪ"],
    "aʊ": ["æʊ", "ɑː", "oʊ"],
    "ɑː": ["æ", "ɔː", "ʌ"],
    "ɔː": ["ɑː", "oʊ"],
    "iː": ["ɪ"],
    "uː": ["ʊ", "oʊ"],
    "ɜː": ["ʌ", "ɛɹ"],
    "æ": ["ɑː", "ɛ", "ʌ"],
    "ɛ": ["æ", "ɪ", "eɪ"],
    "ɪ": ["i", "ɛ", "ə"],
    "ʌ": ["ɑː", "ʊ", "ɔ"],
    "ʊ": ["uː", "ʌ"],
    "ə": ["ʌ", "ɑː", "ɪ", ""],
    "ɐ": ["eɪ", "ʌ"],
    "ɚ": ["ə", "ɑːɹ"],
    "ɾ": ["t", "d"],
    "θ": ["t", "f"],
    "ð": ["d", "z"],
    "t": ["t", "t", "d", "ʔ"],
    "d": ["d", "t"],
    "k": ["k", "k", "ɡ"],
    "z": ["s"],
}
_SOUND = re.compile("|".join(_NEIGHBOURS))


def with_slips(phonemes: str, rng: np.random.Generator) -> str:
    chance = one_of(SLIP_CHANCES, rng)
    return _SOUND.sub(
        lambda found: one_of(_NEIGHBOURS[found[0]], rng) if rng.random() < chance else found[0], phonemes
    )
