"""The manual's pages, and the samples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted(DOCS.glob("*.md")),
    ROOT / "examples/README.md",
    ROOT / "examples/go/README.md",
    ROOT / "examples/shop_support/README.md",
]


def blocks(page):
    """Each fenced block's language and text. `page` is a path, or a name under docs/."""
    return re.findall(r"^```(\w*)\n(.*?)^```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def samples(page, language):
    return [text for kind, text in blocks(page) if kind == language]
