"""${VAR} and ${VAR:-fallback} in values. `$${` stands for a plain `${`."""

import os
import re

from hermes_agent.config.document import Document, Place, Tree

_REFERENCE = re.compile(r"\$\$\{|\$\{(?:(?P<name>[A-Za-z_][A-Za-z0-9_]*)(?::-(?P<fallback>[^{}]*))?\})?")


def resolve(tree: Tree, place: Place, document: Document) -> Tree:
    """A variable's content is only ever text: it cannot add keys or items."""
    if isinstance(tree, dict):
        return {key: resolve(value, (*place, key), document) for key, value in tree.items()}
    if isinstance(tree, list):
        return [resolve(item, (*place, index), document) for index, item in enumerate(tree)]

    def replace(match: re.Match[str]) -> str:
        name, fallback = match["name"], match["fallback"]
        if match[0] == "$${":
            return "${"
        if name is None:
            raise document.error(
                place, "has a `${` that is not ${VAR} or ${VAR:-fallback}. Write `$${` for plain text."
            )
        if fallback is not None:
            return os.environ.get(name) or fallback
        if name not in os.environ:
            raise document.error(place, f"needs ${{{name}}}, which is not set. Set it in the environment or in .env.")
        return os.environ[name]

    return _REFERENCE.sub(replace, tree) if tree and "${" in tree else tree
