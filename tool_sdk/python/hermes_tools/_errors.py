"""The exceptions that a tool raises on purpose."""


class ToolError(Exception):
    """A failure whose message is meant for the model. It also promises that nothing happened."""


class OutcomeUnknown(Exception):
    """The write was sent on, and the tool cannot tell whether it took effect."""
