"""When a prompt is too long for its model, and how much of it to fold. Folds are rare and large, for caches' sake."""

from dataclasses import dataclass

from hermes_agent.decision.loop.prompt import Group, Prompt
from hermes_agent.decision.loop.state import RunState

REPLY_TOKENS = 1024  # kept free where `max_tokens` is not set
SUMMARY_TOKENS = 3000
RECAP_TOKENS = 250  # a recap this short may take from the estimate's margin and the reply's room


@dataclass(frozen=True)
class Fold:
    """`summary_room` is the tokens that may stand for the groups. `recap` is as in Compacted."""

    groups: list[Group]
    summary_room: int
    recap: bool = False


def room(state: RunState, provider: str, window: int, max_tokens: int | None) -> int:
    """For the prompt, in estimated tokens. Where the server has counted more than was estimated, there are fewer."""
    last = next((each.reply for each in state.rounds[-1:] if each.reply.provider == provider), None)
    scale = min(3, max(1, last.input_tokens / last.estimate)) if last and last.estimate else 1
    return int((window - min(max_tokens or min(REPLY_TOKENS, window // 4), window // 2)) / scale)


def choose(prompt: Prompt, tool_tokens: int, room: int) -> Fold | None:
    """The oldest groups, until half of what the task and the tools leave is free. None if no fold is due, or helps."""
    if prompt.tokens + tool_tokens <= room or not (groups := prompt.groups):
        return None
    rest = sum(group.tokens for group in groups)
    free = max(room - tool_tokens - prompt.fixed_tokens, 0)
    summary_room = max(60, min(SUMMARY_TOKENS, free // 4))
    if free < 2 * summary_room and rest < max(room // 2, summary_room):
        return None  # else every step would cost a fold, to no avail
    chosen = 0
    while chosen < len(groups) and (not chosen or rest + summary_room > free // 2):
        if 0 < chosen == len(groups) - 1 and rest + summary_room <= free:
            break  # the last results have not been seen yet
        rest -= groups[chosen].tokens
        chosen += 1
    recap_room = max(free - summary_room, min(RECAP_TOKENS, room // 3) if free else 0)
    recap = chosen == len(groups) and 0 < prompt.recap_tokens() <= recap_room
    return Fold(groups[:chosen], summary_room, recap)
