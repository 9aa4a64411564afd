"""The clients' options, and the requests that they become."""

import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar

import pydantic_core

from hermes_agent.client.errors import HermesError
from hermes_agent.client.results import Approval
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb

Message = TypeVar("Message")


class Who(TypedDict, total=False):
    """On whose behalf. With a token, this counts only if it has `act_as`. Without, the default is the login name."""

    user: str | None
    roles: Sequence[str] | None


class TaskOptions(Who, total=False):
    """
    Attributes:
        context: Reaches the prompt and the tools, and the model cannot alter it.
        suggested_steps: How you would go about the task. The model is shown them, and may depart from them.
        memory_namespace: The memory to recall from and add to, in place of the agent's.
        request_key: A second request with this key gives the first one's run, and starts nothing.
        on_approval: Is asked, sync or async, about each approval that the caller may decide. True approves, False
            rejects, a mapping approves those arguments instead, and None leaves the run paused.
    """

    session: str | None
    context: Mapping[str, Any] | None
    suggested_steps: Sequence[str] | None
    memory_namespace: str | None
    request_key: str | None
    on_approval: Callable[[Approval], Any] | None


class RunOptions(TaskOptions, total=False):
    agent: str | None
    team: str | None


def only_who(options: Who) -> Who:
    return Who(user=options.get("user"), roles=options.get("roles"))


def build(kind: Callable[..., Message], who: Who, **fields: object) -> Message:
    if unknown := who.keys() - Who.__optional_keys__:
        raise TypeError(f"unexpected keyword argument `{unknown.pop()}`")
    if isinstance(roles := who.get("roles"), str):
        raise TypeError(f"roles must be a list, such as [{roles!r}]")
    if who.get("user") == "":  # The service could not tell it from no user, and would act on the caller's own data.
        raise HermesError("`user` is empty. Name a user, or leave it out.", "INVALID_ARGUMENT")
    try:
        return kind(**who, **fields)
    except UnicodeError:
        raise HermesError("The request holds text that is not valid Unicode.", "INVALID_ARGUMENT") from None


def run(input: str, options: RunOptions) -> pb.RunRequest:
    """It always has a key, so that it can be sent again if its answer is lost."""
    if unknown := options.keys() - RunOptions.__optional_keys__:
        raise TypeError(
            f"a run has no option `{unknown.pop()}`; it has {', '.join(sorted(RunOptions.__optional_keys__))}"
        )
    return build(
        pb.RunRequest,
        only_who(options),
        input=input,
        agent=options.get("agent"),
        memory_namespace=options.get("memory_namespace"),
        team=options.get("team"),
        session=options.get("session"),
        suggested_steps=[steps] if isinstance(steps := options.get("suggested_steps"), str) else steps,
        context_json=as_json("context", options.get("context") or {}),
        request_key=options.get("request_key") or secrets.token_hex(16),
    )


def call(
    tool: str, arguments: str, context: Mapping[str, Any] | None, who: Who, key: str | None = None
) -> pb.CallToolRequest:
    context_json = as_json("context", context or {})
    return build(
        pb.CallToolRequest, who, tool=tool, arguments_json=arguments, context_json=context_json, request_key=key
    )


def state_number(states: Any, prefix: str, name: str | None) -> int:
    """Of a protobuf enum. 0 for None."""
    known = {each.removeprefix(prefix).lower(): number for each, number in states.items() if number}
    if name and name not in known:
        raise HermesError(f"There is no state {name[:64]!r}. The states are {', '.join(known)}.", "INVALID_ARGUMENT")
    return known[name] if name else 0


def arguments(given: Mapping[str, Any] | str) -> str:
    """Half a surrogate pair becomes its JSON escape, for the router to refuse."""
    text = given if isinstance(given, str) else as_json("arguments", given)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def as_json(what: str, value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=pydantic_core.to_jsonable_python)
    except (TypeError, ValueError, RecursionError) as error:
        raise HermesError(f"The {what} cannot be written as JSON: {error}", "INVALID_ARGUMENT") from None
