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
    """A name that a pattern may have meant. `pattern` is the corrected pattern, in the form that `dotted` gives.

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


class _Index:
    """Names by a spelling of each, in its dotted form and with no separators at all."""

    def __init__(self, spellings: Iterable[tuple[str, str]]) -> None:
        self.dotted = _grouped((dotted(spelling), name) for spelling, name in spellings)
        self.bare = _grouped((key.replace(".", ""), name) for key, names in self.dotted.items() for name in names)
        self._sorted = sorted(self.dotted)

    def glob(self, pattern: str) -> list[str]:
        return [name for key in glob(pattern, self._sorted) for name in self.dotted[key]]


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
    """Finds names by near spellings. Each index is built when it is first needed, so a sound policy pays for none."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = names

    def respelt(self, pattern: str) -> list[Guess]:
        """The names that it matches but for case and separators."""
        if is_glob(pattern):
            return self._globbed(dotted(pattern), doubtful=False)
        return [Guess(name, dotted(name), False) for name in self._whole.bare.get(_bare(pattern), ())]

    def near(self, pattern: str) -> list[Guess]:
        """The names that it matches but for a prefix or a typo."""
        if is_glob(pattern):
            return self._near_glob(pattern)
        bare = _bare(pattern)
        prefixed = [*self._parts.get(bare, ()), *self._last.bare.get(_bare(_split(pattern)[1]), ())]
        prefixed += [name for ending in _endings(pattern) for name in self._whole.bare.get(_bare(ending), ())]
        guesses = [Guess(name, dotted(name), _bare(_split(name)[1]) != bare) for name in prefixed]
        for other, doubtful in self._name_typos.near(bare):
            for name in self._whole.bare.get(other, ()):
                # Under one prefix, `crm.get` and `crm.set` are as likely to be two tools as `get` and `set` are.
                siblings = _split(name)[0] == _split(pattern)[0] and _split(name)[1][1:] == _split(pattern)[1][1:]
                guesses.append(Guess(name, dotted(name), doubtful or siblings))
            guesses += [Guess(name, dotted(name), True) for name in self._last.bare.get(other, ())]
        return guesses

    def _near_glob(self, pattern: str) -> list[Guess]:
        plain, last = dotted(pattern), dotted(_split(pattern)[1])
        guesses = self._globbed(f"*.{plain}", doubtful=True)
        if last != plain and len(re.sub(r"[\W_]", "", last)) >= SHORTEST:  # Otherwise `shop.*` would mean every tool.
            guesses += [Guess(name, last, True) for name in self._last.glob(last)]
        for word in re.finditer(r"[^\W_]+", plain):
            for other, doubtful in self._word_typos.near(word[0]):
                if other[1:] != word[0][1:]:  # Another first letter makes another word, as in `set_*` and `get_*`.
                    guesses += self._globbed(plain[: word.start()] + other + plain[word.end() :], doubtful=doubtful)
        return guesses

    def _globbed(self, pattern: str, *, doubtful: bool) -> list[Guess]:
        """The names that a glob matches. `pay.*` also means `pay`, as it would in a regular expression."""
        readings = dict.fromkeys((pattern, pattern.removesuffix(".*")))
        return [Guess(name, pattern, doubtful) for reading in readings for name in self._whole.glob(reading)]

    @cached_property
    def _whole(self) -> _Index:
        return _Index((name, name) for name in self._names)

    @cached_property
    def _last(self) -> _Index:
        """Each name by the part after its server's prefix."""
        return _Index((_split(name)[1], name) for name in self._names)

    @cached_property
    def _parts(self) -> dict[str, list[str]]:
        """Each name by its endings, and by its server's prefix, which a pattern may give without `.*`."""
        return _grouped((_bare(part), name) for name in self._names for part in (*_endings(name), _split(name)[0]))

    @cached_property
    def _name_typos(self) -> _Typos:
        return _Typos(self._whole.bare.keys() | self._last.bare.keys())

    @cached_property
    def _word_typos(self) -> _Typos:
        return _Typos({word for name in self._whole.dotted for word in name.split(".")})
