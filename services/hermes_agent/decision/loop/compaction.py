"""Decides when a summary must replace a prompt's oldest messages, and writes the step that records it.

A compaction changes the start of the prompt, which empties the provider's cache, so compactions are rare and large.
"""

from dataclasses import dataclass

from hermes_agent.decision.loop import estimates, summaries
from hermes_agent.decision.loop.builtins import Plan
from hermes_agent.decision.loop.prompt import Group, Prompt
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Compacted, Replied

REPLY_TOKENS = 1024  # This many are kept free for the reply where `max_tokens` is not set.
SUMMARY_TOKENS = 3000
RECAP_TOKENS = 250  # A recap this short may take from the estimate's margin and the reply's room.


@dataclass(frozen=True)
class Compaction:
    """The groups that a summary of `summary_room` tokens is to replace. `recap` is as in the step Compacted."""

    groups: list[Group]
    summary_room: int
    recap: bool = False

    def parts(self, state: RunState) -> list[summaries.Part]:
        """Returns the rounds to replace, run by run. This run comes last, even if it has none."""
        past = [(group.run, group.rounds) for group in self.groups if group.run is not state]
        return [*past, (state, [each for group in self.groups if group.run is state for each in group.rounds])]


def room(state: RunState, provider: str, window: int, max_tokens: int | None) -> int:
    """Returns the estimated tokens that a prompt may take: fewer where the server counts more than was estimated."""
    last = next((each.reply for each in state.rounds[-1:] if each.reply.provider == provider), None)
    scale = min(3, max(1, last.input_tokens / last.estimate)) if last and last.estimate else 1
    return int((window - min(max_tokens or min(REPLY_TOKENS, window // 4), window // 2)) / scale)


def choose(prompt: Prompt, tool_tokens: int, room: int) -> Compaction | None:
    """Takes the oldest groups until half of the room for groups is free. None if that is not needed, or no help."""
    if prompt.tokens + tool_tokens <= room or not (groups := prompt.groups):
        return None
    rest = sum(group.tokens for group in groups)
    free = max(room - tool_tokens - prompt.fixed_tokens, 0)
    summary_room = max(60, min(SUMMARY_TOKENS, free // 4))
    if free < 2 * summary_room and rest < max(room // 2, summary_room):
        return None  # Every step would need another compaction, and the prompt would still not fit.
    chosen = 0
    while chosen < len(groups) and (not chosen or rest + summary_room > free // 2):
        if 0 < chosen == len(groups) - 1 and rest + summary_room <= free:
            break  # The model has not seen the last results yet.
        rest -= groups[chosen].tokens
        chosen += 1
    recap_room = max(free - summary_room, min(RECAP_TOKENS, room // 3) if free else 0)
    recap = chosen == len(groups) and 0 < prompt.recap_tokens() <= recap_room
    return Compaction(groups[:chosen], summary_room, recap)


def step(prompt: Prompt, chosen: Compaction, reply: Replied) -> Compacted:
    """Writes the summary: the notes in the reply or else the earlier ones, the plan, and a list of the calls made."""
    state, earlier, room = prompt.state, prompt.compacted or Compacted(summary=""), chosen.summary_room
    *past, (_, own) = chosen.parts(state)
    through_run = past[-1][0].run_id if past else earlier.through_run
    through_seq = own[-1].seq if own else state.compacted.through_seq if state.compacted else 0
    gone = [(run, run.rounds) for run in prompt.history if run.run_id <= through_run and not prompt.is_dialogue(run)]
    gone.append((state, [each for each in state.rounds if each.seq <= through_seq]))
    notes = estimates.clipped(reply.text.strip() or earlier.notes, room // 2)
    plan = estimates.clipped(str(Plan.parse(state.plans[-1])), room // 4) if state.plans else ""
    calls = summaries.call_list(gone, room - estimates.tokens(f"{notes}{plan}".encode()))
    unseen = [f"I was just told: {told.text}" for each in own if each is state.rounds[-1] for told in each.feedback]
    return Compacted(
        summary="\n\n".join(filter(None, ["My progress so far:", notes, plan, calls, *unseen])),
        notes=notes,
        through_run=through_run,
        through_seq=through_seq,
        recap=chosen.recap,
        **reply.usage,
    )
