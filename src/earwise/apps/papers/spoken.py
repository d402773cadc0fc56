"""A commands file as clips to train and to test on.

The first paper tests on new speakers of the kind that it trains on. So for its tables eSpeak NG speaks every
clip, Praat makes each a new speaker, and some of eSpeak's variants are kept for the test.
"""

from collections.abc import Sequence
from dataclasses import replace

from earwise.apps.papers.correlation import Correlation
from earwise.commands.examples import Example, from_grammar
from earwise.core.seeding import generator, one_of, stable_hash
from earwise.core.settings import Settings, Synthesis
from earwise.data.synthesis import espeak
from earwise.data.synthesis.voices import Cast, Speech, VariantSpeech
from earwise.grammar.phrasebook import Phrasebook
from earwise.grammar.sampling import sample
from earwise.grammar.tree import Grammar

TEST_VARIANTS = espeak.VARIANTS[4::5]
TRAINING_VARIANTS = [variant for variant in espeak.VARIANTS if variant not in TEST_VARIANTS]
MOST_TEST_SENTENCES = 1_000


def for_training(
    grammar: Grammar, settings: Settings, as_published: bool, correlation: Correlation | None
) -> list[Example]:
    phrasebook = Phrasebook(grammar)

    def drawn(sentences: int | None) -> list[Example]:
        changes = {"sentences": sentences} | ({"piper_share": 0} if as_published else {})
        synthesis = settings.synthesis.model_copy(update=changes)
        return from_grammar(grammar, phrasebook, settings.model_copy(update={"synthesis": synthesis}))

    examples = drawn(settings.synthesis.sentences)
    if correlation:  # More are drawn and thinned, so that as many clips fill both slots as before.
        more = drawn(sum(example.is_command for example in examples) * correlation.groups)
        paired = correlation.thinned([example for example in more if correlation.fills_both(example.meaning)])
        others = [example for example in examples if not correlation.fills_both(example.meaning)]
        kept = generator("kept").permutation(len(paired))[: len(examples) - len(others)]
        examples = others + [paired[index] for index in kept]
    return _in_variants(examples, TRAINING_VARIANTS) if as_published else examples


def for_testing(grammar: Grammar, settings: Settings, as_published: bool) -> list[Example]:
    if as_published:
        cast = Cast(grammar.language, Synthesis(piper_share=0), varied=False)
    else:
        cast = Cast.for_scoring(grammar.language, settings.synthesis)
    count = min(settings.synthesis.sentences or MOST_TEST_SENTENCES, MOST_TEST_SENTENCES)
    sentences = sample(grammar, count, stable_hash("evaluation"))
    examples = [Example(cast.speech(s.spoken, s.seed), s.meaning, True) for s in sentences]
    return _in_variants(examples, TEST_VARIANTS) if as_published else examples


def _in_variants(examples: list[Example], variants: Sequence[str]) -> list[Example]:
    def recast(speech: Speech) -> Speech:
        return VariantSpeech(**vars(speech), variant=one_of(variants, generator(speech.seed, "variant")))

    return [replace(e, sound=recast(e.sound)) for e in examples if isinstance(e.sound, Speech)]
