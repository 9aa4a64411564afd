"""Turns the text of a call's arguments into valid values: parsing, coercion, validation and defaults."""
