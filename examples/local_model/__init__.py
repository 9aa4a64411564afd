"""A small real language model, served on this machine. `make local-model` installs what it needs."""

from examples.local_model.server import serve, settings
from examples.local_model.weights import DESCRIPTION, Unavailable

__all__ = ["DESCRIPTION", "Unavailable", "serve", "settings"]
