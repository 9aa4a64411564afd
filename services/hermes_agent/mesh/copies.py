"""A quick `dataclasses.replace`, for what each step of a run copies several times."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dataclasses import replace
else:

    def replace(original, /, **changes):
        """A copy with these fields changed. It skips `__init__`, so the dataclass may hold nothing but its fields."""
        copy = object.__new__(type(original))
        copy.__dict__.update(original.__dict__, **changes)
        return copy


__all__ = ["replace"]
