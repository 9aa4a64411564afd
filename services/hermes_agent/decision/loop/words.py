"""Text as terms that can be compared: English by its stems; Chinese, Japanese and Korean by characters and pairs."""

import functools
import re
import unicodedata
from itertools import pairwise

import Stemmer

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_RUNS = re.compile(rf"([{UNSPACED}]+)|[^\W\d_{UNSPACED}]{{1,40}}|\d{{1,40}}")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_STOP_WORDS = frozenset(
    "a an and are as at be but by can could did do does for from had has have how i if in into is it its me my of on "  # noqa: SIM905
    "or our please s so than that the their them then there these they this to was we were what when where which who "
    "will with would you your 的 了 是 在 和 我 你 请 吗 呢 吧 把 一 个 下".split()
)


def terms(text: str) -> list[str]:
    """Splits text into terms. `getOrder`, `get_order` and "gets orders" all give the same ones."""
    found: list[str] = []
    for run in _RUNS.finditer(_HUMP.sub(" ", unicodedata.normalize("NFKC", text)).casefold()):
        if run[1]:
            found += [character for character in run[1] if character not in _STOP_WORDS]
            found += map("".join, pairwise(run[1]))
        elif run[0] not in _STOP_WORDS:
            found.append(_stem(run[0]))
    return found


@functools.lru_cache(maxsize=65536)
def _stem(word: str) -> str:
    return str(Stemmer.Stemmer("english", 0).stemWord(word))  # Threads cannot share a stemmer.
