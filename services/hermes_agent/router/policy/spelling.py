"""Which names a pattern that matches none of them plausibly meant, and which value a misspelt one did."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from hermes_agent.router.catalog.selectors import glob, is_glob

SHORTEST = 3  # A word with fewer letters is too short to be recognised through a typo.
SHORTEST_VALUE = 5  # Shorter values, such as currency codes, often differ from each other by one letter.
LONG = 8  # In a word of this many letters, one may be missing and another too many.


@dataclass(frozen=True)
class Guess:
    """`pattern` is the corrected pattern, in the form that `dotted` gives.

    `doubtful` means that both spellings could well be names of different things, as `get_user` and `get_users` are.
    """

    name: str
    pattern: str
    doubtful: bool


def dotted(name: str) -> str:
    """Writes `shop/getUser` and `Shop.get-user` alike, as `shop.get.user`."""
    return re.sub(r"[-_./ ]+|(?<=[a-z])(?=[A-Z])", ".", name).casefold()


def _bare(name: str) -> str:
    return dotted(name).replace(".", "")


def _split(name: str) -> tuple[str, str]:
    """Separates a server's prefix from the rest of a name."""
    prefix, _, last = name.replace("/", ".").rpartition(".")
    return prefix, last


def _endings(name: str) -> list[str]:
    """Gives what is left of a name without its first word, without its first two, and so on."""
    words = dotted(name).split(".")
    return [".".join(words[start:]) for start in range(1, len(words))]


def _grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, name in pairs:
        groups[key].append(name)
    return dict(groups)


class _Typos:
    """Finds the words that are one typo from a given one: two such words agree once each has lost a letter or none."""

    def __init__(self, words: Iterable[str]) -> None:
        self._by_remainder = _grouped((remainder, word) for word in words for remainder in self._remainders(word))

    def near(self, word: str) -> Iterator[tuple[str, bool]]:
        """Yields each with whether it is doubtful: a plural, another number, or another letter at one end."""
        for other in sorted({each for key in self._remainders(word) for each in self._by_remainder.get(key, ())}):
            differing = [n for n, (a, b) in enumerate(zip(word, other, strict=False)) if a != b]
            single = len(word) != len(other) or (bool(differing) and differing[-1] - differing[0] <= 1)
            if other != word and max(len(word), len(other)) >= (SHORTEST if single else LONG):
                at_an_end = word[1:] == other[1:] or word[:-1] == other[:-1]
                yield other, at_an_end or re.sub(r"\d|s$", "", word) == re.sub(r"\d|s$", "", other)

    @staticmethod
    def _remainders(word: str) -> set[str]:
        return {word, *(word[:n] + word[n + 1 :] for n in range(len(word)))}


def meant_value(text: object, values: Collection[object] | None) -> str | None:
    """The other value that a text is but for case, separators or one clear typo. `eu-east` is no typo of `eu-west`."""
    if not isinstance(text, str) or not values or text in values:
        return None
    by_bare, word = {_bare(each): each for each in sorted(v for v in values if isinstance(v, str))}, _bare(text)
    if word and word in by_bare:
        return by_bare[word]
    for other, doubtful in _Typos(by_bare).near(word):
        one_letter = len(word) != len(other) or sum(map(str.__ne__, word, other)) == 1
        long_enough = max(len(word), len(other)) >= SHORTEST_VALUE
        if not doubtful and (sorted(word) == sorted(other) or (one_letter and long_enough)):
            return by_bare[other]
    return None


class Spelling:
    """Each index is built when it is first needed, so a policy with no slip pays for none."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = names

    def respelt(self, pattern: str) -> list[Guess]:
        """The names that it matches but for case and separators."""
        if is_glob(pattern):
            return self._globbed(dotted(pattern), doubtful=False)
        return [Guess(name, dotted(name), False) for name in self._whole.get(_bare(pattern), ())]

    def near(self, pattern: str) -> list[Guess]:
        """The names that it matches but for a prefix or a typo."""
        if is_glob(pattern):
            return self._near_glob(pattern)
        bare = _bare(pattern)
        prefixed = [*self._parts.get(bare, ()), *self._last.get(_bare(_split(pattern)[1]), ())]
        prefixed += [name for ending in _endings(pattern) for name in self._whole.get(_bare(ending), ())]
        guesses = [Guess(name, dotted(name), _bare(_split(name)[1]) != bare) for name in prefixed]
        for other, doubtful in self._name_typos.near(bare):
            for name in self._whole.get(other, ()):
                # Under one prefix, `crm.get` and `crm.set` are as likely to be two tools as `get` and `set` are.
                siblings = _split(name)[0] == _split(pattern)[0] and _split(name)[1][1:] == _split(pattern)[1][1:]
                guesses.append(Guess(name, dotted(name), doubtful or siblings))
            guesses += [Guess(name, dotted(name), True) for name in self._last.get(other, ())]
        return guesses

    def _near_glob(self, pattern: str) -> list[Guess]:
        plain, last = dotted(pattern), dotted(_split(pattern)[1])
        guesses = self._globbed(f"*.{plain}", doubtful=True)
        if last != plain and len(re.sub(r"[\W_]", "", last)) >= SHORTEST:  # Otherwise `shop.*` would mean every tool.
            lasts = glob(last, self._sorted_lasts)
            guesses += [Guess(name, last, True) for key in lasts for name in self._dotted_lasts[key]]
        for word in re.finditer(r"[^\W_]+", plain):
            for other, doubtful in self._word_typos.near(word[0]):
                if other[1:] != word[0][1:]:  # Another first letter makes another word, as in `set_*` and `get_*`.
                    guesses += self._globbed(plain[: word.start()] + other + plain[word.end() :], doubtful=doubtful)
        return guesses

    def _globbed(self, pattern: str, *, doubtful: bool) -> list[Guess]:
        """`pay.*` is often written as a regular expression would be, so it is also taken to mean `pay` itself."""
        keys = glob(pattern, self._sorted)
        keys += glob(pattern.removesuffix(".*"), self._sorted) if pattern.endswith(".*") else []
        return [Guess(name, pattern, doubtful) for key in keys for name in self._dotted[key]]

    @cached_property
    def _whole(self) -> dict[str, list[str]]:
        return _grouped((key.replace(".", ""), name) for key, names in self._dotted.items() for name in names)

    @cached_property
    def _dotted(self) -> dict[str, list[str]]:
        return _grouped((dotted(name), name) for name in self._names)

    @cached_property
    def _dotted_lasts(self) -> dict[str, list[str]]:
        return _grouped((dotted(_split(name)[1]), name) for name in self._names)

    @cached_property
    def _last(self) -> dict[str, list[str]]:
        return _grouped((key.replace(".", ""), name) for key, names in self._dotted_lasts.items() for name in names)

    @cached_property
    def _parts(self) -> dict[str, list[str]]:
        """Each name by its endings, and by its server's prefix, which a pattern may give without `.*`."""
        return _grouped((_bare(part), name) for name in self._names for part in (*_endings(name), _split(name)[0]))

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._dotted)

    @cached_property
    def _sorted_lasts(self) -> list[str]:
        return sorted(self._dotted_lasts)

    @cached_property
    def _name_typos(self) -> _Typos:
        return _Typos(self._whole.keys() | self._last.keys())

    @cached_property
    def _word_typos(self) -> _Typos:
        return _Typos({word for name in self._dotted for word in name.split(".")})
