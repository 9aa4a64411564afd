"""Constraints on one value. Each raises Violation, and refuses whatever two parsers could read differently."""


class Violation(Exception):
    """Why a value does not pass. The message reads on from the argument's name, and never quotes the value.

    `advice` is whole sentences that tell a model which is refused what to do next.
    """

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(problem)
        self.advice = advice
