"""Which characters count as the same, when texts are searched or compared."""

import re
import unicodedata

# These scripts may have no spaces: Chinese, Japanese and Korean; and Thai, Lao, Tibetan, Burmese and Khmer.
SYLLABLES = "\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
LETTERS = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"
JOINERS = "-_.@'/:+"  # Between letters or digits, these make one id, address or word of its parts.

_PUNCTUATION = dict.fromkeys("\u2018\u2019\u02bb\u02bc`\u00b4", "'") | dict.fromkeys(
    "\u2010\u2011\u2012\u2013\u2212", "-"
)
_QUOTES = dict.fromkeys("\u201c\u201d\u201e", '"')
# Unicode does not take these letters apart, but people who lack them type them so.
_TYPED_AS = {"đ": "d", "ð": "d", "ħ": "h", "ł": "l", "ø": "o", "æ": "ae", "œ": "oe", "þ": "th"}
# Accents, the optional vowels of Hebrew and Arabic, and selectors of a character's shape.
_IGNORED = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c2\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]")
# These show nothing, although Unicode does not class them as formatting.
_BLANK = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def folded(text: str) -> str:
    """The one form of all that differ only in case, width or composition. Turkish has four letters for i."""
    text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return text.replace("\u0131", "i").replace("i\u0307", "i")


def plain(text: str) -> str:
    """The text as a search sees it: folded, with no accents, and with spaces for what is no part of a word."""
    if text.isascii():
        return text.lower().translate(_PLAIN_ASCII)
    text = folded(text.replace("\u00b4", "'"))  # Folding would make that accent a space.
    return unicodedata.normalize("NFC", text.translate({ord(each): stand_in(each) for each in set(text)}))


def stand_in(character: str) -> str:
    """What stands for a character in a token: itself, a plainer one, nothing, or a space, which ends the token."""
    kind = unicodedata.category(character)
    if plainer := _PUNCTUATION.get(character) or _TYPED_AS.get(character):
        return plainer
    if _IGNORED.match(character) or (kind == "Cf" and character != "\u200b"):
        return ""
    if kind == "Nd":
        return str(unicodedata.digit(character))
    if kind == "So":  # An emoji is a word of its own.
        return f" {character} "
    return character if kind[0] in "LMN" or character in JOINERS else " "


_PLAIN_ASCII = {number: stand_in(chr(number)) for number in range(128)}


def as_read(text: str) -> str:
    """The text as a reader sees it: folded, with one kind of space, quote and hyphen, and nothing invisible.

    Accents stay.
    """
    table = {
        ord(each): "" if unicodedata.category(each) == "Cf" else _PUNCTUATION.get(each) or _QUOTES.get(each, each)
        for each in set(text)
    }
    return re.sub(r"[\s\u2800]+", " ", unicodedata.normalize("NFC", folded(_BLANK.sub("", text).translate(table))))
