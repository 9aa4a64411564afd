from pathlib import Path

from hermes_agent.config import schema
from tests.compatibility import surface


def test_nothing_that_users_rely_on_is_gone():
    assert not surface.pinned() - surface.current()


def test_what_is_new_was_meant_to_be_public():
    assert not surface.current() - surface.pinned(), "Make these private, or pin them with `make surface`."


def test_the_published_schema_is_fresh():
    published = Path(__file__).parents[2] / "docs" / "config.schema.json"
    assert published.read_text(encoding="utf-8") == schema.text(), "`make surface` writes it."
