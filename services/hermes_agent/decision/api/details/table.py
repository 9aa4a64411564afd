"""Each RPC and each field of a response, as a caller from whom details are withheld gets it.

An RPC that is not named here is refused, and a field that is not named is cleared. A test demands that all are named.
"""

from typing import NamedTuple

# Their responses are screened by FIELDS.
OPEN = frozenset(
    """
    Run StartRun WatchRun GetRun ListRuns GetUsage WatchRuns ExportRun GetFile PauseRun CancelRun ResumeRun RetryRun
    DeleteRun ResetSession ListApprovals DecideApproval AnswerRun CompleteCall ListOutcomes ResolveOutcome ListAgents
    ListBudgets PublishEvent GetEvents ListEvents ConsumeEvents ListTools SearchTools AddFact ForgetFacts CallTool
    ListOfferedTools SubmitCall AwaitCall AcknowledgeCall AbandonRequest RenewSession ListConnections
    GetConnectionLink BeginConnection FinishConnection RemoveConnection GetCaller GetSignIn BeginSignIn FinishSignIn
    BeginDeviceSignIn PollDeviceSignIn RenewSignIn SignOut GetApproval ListFacts GetUsageSeries
    WatchInbox ListQuestions ListNeededConnections ListDecidedApprovals DeliverWebhook PublishCloudEvents
    ListSessions StreamRun
    """.split()  # noqa: SIM905 - A list would take a line for each name.
)
# Their handlers admit only operators, who get the whole response.
FOR_OPERATORS = frozenset(
    {"EraseUser", "ListTriggers", "TriggerSchedule", "ReplayEvent", "GetCatalog", "TestPolicy", "ReplayPolicy"}
    | {"ExportCatalog"}
)
# They tell of nothing but details. Each has the words for what is refused.
REFUSED = {
    "GetPrompt": "see prompts",
    "ListAudit": "see the audit",
    "ExplainCall": "see how policy judges a call",
}


class Fields(NamedTuple):
    """Names, with spaces between. `screen.py` has a function that decides what is left of those that are `edited`."""

    shown: str = ""
    edited: str = ""
    hidden: str = ""


FIELDS = {
    "Run": Fields(
        shown="""run_id state trace_id usage agent user session start_time end_time actor approvals questions seq cost
            parent_run_id trigger token_budget problems concealed budget room_time cost_partial pending_calls
            waits_aside attachments connections agent_version policy_version canary decided_call answered
            stopping""",
        edited="input answer output_json error calls files details_withheld",
        hidden="problem_tools plan_json child_run_ids",
    ),
    "Call": Fields(
        shown="tool status result_json omitted run_id files next_page_json",
        edited="error",
        hidden="arguments_json rule",
    ),
    "SubmittedCall": Fields("call ended joined note approvals questions pending_calls seq connections repeats"),
    "RunEvent": Fields(shown="step run stalled run_id", hidden="text"),
    "Step": Fields(shown="seq time state notice", edited="reply", hidden="latency observation"),
    "Reply": Fields(shown="text", hidden="model reasoning calls usage cost"),
    "Notice": Fields(edited="kind text by", hidden="reply_seq position run_id edit has_prompt"),
    "Approval": Fields(
        shown="""approval_id run_id user tool roles ask_time expire_time decidable outcome_ids users count approved_by
            eligible run_visible""",
        edited="arguments_json reason",
        hidden="task",  # A child's task is a model's words.
    ),
    "ApprovalRecord": Fields(
        shown="approval state call decisions parameters_json", edited="edited_arguments_json bound"
    ),
    "ApprovalDecision": Fields(shown="verdict by actor time", edited="reason"),
    "CallProgress": Fields("status ended refusal approval_id text"),  # Its words come from `screen.refusal_for`.
    "UnknownOutcome": Fields(
        shown="outcome_id run_id user tool time roles resolvable resolution resolved_by resolve_time run_visible",
        edited="arguments_json reason note",
    ),
    "Event": Fields(
        shown="""message_id trace_id event_type context_json priority preferred tags hop_count state subscriber run_id
            passed cause_id publisher time expire_time cursor""",
        edited="payload_json",
        hidden="reason scores",
    ),
    "PassedSubscriber": Fields(shown="subscriber", hidden="reason"),
    "SearchToolsResponse": Fields(shown="tools", hidden="problem"),
    "GetCallerResponse": Fields(shown="user roles actor note", hidden="claims_json"),  # A config may give some.
    "WebhookReply": Fields("receipts challenge"),
    "Receipt": Fields("message_id outcome"),
    "GetSignInResponse": Fields("enabled needs_token issuer"),
    "BeginSignInResponse": Fields("url state pending"),
    "BeginDeviceSignInResponse": Fields("url user_code pending interval expires_in"),
    "PollDeviceSignInResponse": Fields("signed_in slow_down"),
    "SignedIn": Fields("token expires_in user login renewable"),
    "SignOutResponse": Fields("revoked end_session_url problem"),
    # The handlers of these ask `runs.py` what the caller may have.
    "ExportedStep": Fields("json"),
    "FileChunk": Fields("file data"),
    "ListRunsResponse": Fields("runs next_page_token"),
    "ListSessionsResponse": Fields("sessions next_page_token"),
    "Session": Fields("session title agent last_run_id state last_time waiting"),
    # Only an operator is told what the problems are.
    "ListToolsResponse": Fields("tools problems digest"),
    "AbandonRequestResponse": Fields("taken_back"),
    "AcknowledgeCallResponse": Fields("acknowledged"),
    "AnsweredQuestion": Fields("question answer"),
    "Budget": Fields("name key_json unit used max over used_up room_time days"),
    "BudgetDay": Fields("date used"),
    "Completion": Fields("repeated run"),
    "ConcealedValue": Fields("run_id tool path value_json expire_time"),
    "Connection": Fields("name grant state reason scopes connect_time lapse_time"),
    "ConnectionProgress": Fields("name status url for_user run_ids"),
    "DeleteRunResponse": Fields("runs"),
    "Fact": Fields("fact_id text time expire_time score"),
    "FileRef": Fields("id name media_type size"),
    "ForgetFactsResponse": Fields("facts"),
    "InboxUpdate": Fields("changed runs"),
    "ListAgentsResponse": Fields("agents teams user operator"),
    "ListApprovalsResponse": Fields("approvals next_page_token"),
    "ListBudgetsResponse": Fields("budgets"),
    "ListConnectionsResponse": Fields("connections"),
    "ListDecidedApprovalsResponse": Fields("approvals"),
    "ListEventsResponse": Fields("events next_page_token"),
    "ListFactsResponse": Fields("facts"),
    "ListNeededConnectionsResponse": Fields("connections"),
    "ListQuestionsResponse": Fields("questions next_page_token"),
    "ListOutcomesResponse": Fields("outcomes next_page_token"),
    "ListedTool": Fields("tool server"),
    "NeededConnection": Fields("name reason link link_id command user run_id tool expire_time connectable"),
    "PendingCall": Fields("run_id tool start_time expire_time"),
    "Question": Fields("question_id run_id question options ask_time expire_time answerable"),
    "RenewSessionResponse": Fields("renewed"),
    "ResetSessionResponse": Fields("runs"),
    "RunChange": Fields("run_id seq state time"),
    "Startable": Fields("name description version canary_version canary_share canary"),
    "Stopping": Fields("kind by text"),
    "Tool": Fields("""name description parameters_json effect tags timeout max_concurrency requires_confirmation
        output_schema_json title open_world destructive connections"""),
    "Usage": Fields("input_tokens output_tokens cached_input_tokens"),
    "UsageLine": Fields("""key runs input_tokens cached_input_tokens output_tokens cost cost_partial ended_runs
        failed_runs runs_with_problems seconds agent side"""),
    "UsageReport": Fields("usage"),
    "UsageSeries": Fields("total days others"),
    "UsageSeriesReport": Fields("timezone all series"),
}
