"""What a support desk's runs look like: seeded tasks and answers, whose words follow Zipf's law."""

import itertools
import random

VOCABULARY = 20_000
TASK_WORDS, ANSWER_WORDS = 15, 45

_WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprst" for vowel in "aeiou"]


def word(rank: int) -> str:
    """The word of this rank. The first is in every run, the 100th in 6% of them, and the 1,000th in 0.6%."""
    higher, last = divmod(rank, len(_SYLLABLES))
    return (word(higher) if higher else "e") + _SYLLABLES[last]


def text(chance: random.Random, length: int) -> str:
    return " ".join(map(word, chance.choices(range(1, VOCABULARY + 1), cum_weights=_WEIGHTS, k=length)))
