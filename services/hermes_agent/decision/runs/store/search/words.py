"""Splits text in any script into tokens. The databases' own tokenizers differ, so neither is used."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

_APOSTROPHES = "\u2018\u2019\u02bb\u02bc`\u00b4"
_JOINERS = "-_.@'/:+"  # Between letters or digits, these make one id, address or word of its parts.
# Accents, the optional vowels of Hebrew and Arabic, and selectors of a character's shape.
_IGNORED = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c2\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]")
# These scripts may have no spaces: Chinese, Japanese and Korean; and Thai, Lao, Tibetan, Burmese and Khmer.
_SYLLABLES = "\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
_LETTERS = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"
_PIECE = re.compile(f"([{_SYLLABLES}]+)|([{_LETTERS}]+)|([^ {_SYLLABLES}{_LETTERS}]+)")
_JOINER = re.compile(f"[{re.escape(_JOINERS)}]+")


def folded(text: str) -> str:
    """The one form of all that differ only in case, width or composition. Turkish has four letters for i."""
    text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return text.replace("\u0131", "i").replace("i\u0307", "i")


def of_text(text: str) -> Iterator[str]:
    """The tokens by which a text is found. Some come more than once."""
    for parts, longest in _pieces(text):
        for size in range(1, longest + 1):
            yield from _runs_of(parts, size)


def of_query(text: str) -> Iterator[str]:
    """The tokens that a text must all have, to hold each word of this one."""
    for parts, longest in _pieces(text):
        yield from _runs_of(parts, min(longest, len(parts)))


def _pieces(text: str) -> Iterator[tuple[list[str], int]]:
    """Each word's parts, or each unspaced stretch's characters, with how many in a row make one token at most."""
    text = " ".join(dict.fromkeys(text.split())).replace("\u00b4", "'")  # Folding would make that accent a space.
    text = folded(text)
    text = unicodedata.normalize("NFC", text.translate({ord(each): _plain(each) for each in set(text)}))
    for syllables, letters, word in dict.fromkeys(_PIECE.findall(text)):
        if not word:
            yield list(syllables or letters), 2 if syllables else 3
        elif parts := [part for part in _JOINER.split(word) if part]:
            yield parts, 2


def _runs_of(parts: list[str], size: int) -> Iterator[str]:
    if size == 2:  # A-17 and A17 are one id, but 1.5 is not 15.
        return (f"{a}.{b}" if a[-1].isdigit() and b[0].isdigit() else a + b for a, b in pairwise(parts))
    return ("".join(parts[at : at + size]) for at in range(len(parts) - size + 1))


def _plain(character: str) -> str:
    """What stands for a character in a token: itself, nothing, or a space, which ends the token."""
    kind = unicodedata.category(character)
    if character in _APOSTROPHES:
        return "'"
    if character in "\u2010\u2011\u2012\u2013\u2212":
        return "-"
    if _IGNORED.match(character) or (kind == "Cf" and character != "\u200b"):
        return ""
    if kind == "Nd":
        return str(unicodedata.digit(character))
    if kind == "So":  # An emoji is a word of its own.
        return f" {character} "
    return character if kind[0] in "LMN" or character in _JOINERS else " "
