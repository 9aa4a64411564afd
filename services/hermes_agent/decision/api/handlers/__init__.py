"""The handlers of hermes.v1.DecisionService, in a file for each topic."""

from hermes_agent.decision.api.handlers import (
    approvals,
    arrivals,
    audit,
    budgets,
    completions,
    connections,
    erasure,
    files,
    inbox,
    memory,
    outcomes,
    prompts,
    runs,
    schedules,
    sessions,
    sign_in,
    submissions,
    trials,
    usage,
    watching,
)


class AllHandlers(
    approvals.ApprovalHandlers,
    arrivals.ArrivalHandlers,
    audit.AuditHandlers,
    budgets.BudgetHandlers,
    completions.CompletionHandlers,
    connections.ConnectionHandlers,
    erasure.ErasureHandlers,
    files.FileHandlers,
    inbox.InboxHandlers,
    memory.MemoryHandlers,
    outcomes.OutcomeHandlers,
    prompts.PromptHandlers,
    runs.RunHandlers,
    schedules.ScheduleHandlers,
    sessions.SessionHandlers,
    sign_in.SignInHandlers,
    submissions.SubmissionHandlers,
    trials.TrialHandlers,
    usage.UsageHandlers,
    watching.WatchHandlers,
):
    pass
