"""`hosts`: a URL whose host every HTTP client would agree on, and that is listed."""

from hermes_agent.config import hosts
from hermes_agent.router.policy.values import Violation


class Hosts(hosts.Hosts):
    def __call__(self, value: object) -> None:
        try:
            self.check(value)
        except ValueError as error:
            raise Violation(str(error)) from None
