"""The standard tools. Each kind is off until an import names it."""

TIME_SHARE = 0.9  # A query or request gets this share of the timeout, so that the model learns why it ended.
