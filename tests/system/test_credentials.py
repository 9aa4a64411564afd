"""Each kind of credential, on each RPC of each server. The RPCs come from the servers' own reflection."""

import asyncio

import grpc
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from tests.support.credentials import MESH, entry, key_of, token_of
from tests.support.routing import echo

CREDENTIALS = {
    "none": None,
    "caller": token_of("ana"),
    "own key": key_of("billing"),
    "other key": key_of("orders"),
    "mesh": MESH,
}
ANYONE = set(CREDENTIALS)
TAKEN = {
    "hermes.v1.DecisionService/Run": {"caller"},
    "hermes.v1.DecisionService/StartRun": {"caller"},
    "hermes.v1.DecisionService/StreamRun": {"caller"},
    "hermes.v1.DecisionService/WatchRun": {"caller"},
    "hermes.v1.DecisionService/GetRun": {"caller"},
    "hermes.v1.DecisionService/ListRuns": {"caller"},
    "hermes.v1.DecisionService/ListTools": {"caller"},
    "hermes.v1.DecisionService/CallTool": {"caller"},
    "hermes.v1.DecisionService/ExplainCall": {"caller"},
    "hermes.v1.DecisionService/ListOfferedTools": {"caller"},
    "hermes.v1.DecisionService/SubmitCall": {"caller"},
    "hermes.v1.DecisionService/AwaitCall": {"caller"},
    "hermes.v1.DecisionService/AbandonRequest": {"caller"},
    "hermes.v1.DecisionService/AcknowledgeCall": {"caller"},
    "hermes.v1.DecisionService/RenewSession": {"caller"},
    "hermes.v1.DecisionService/WatchRuns": {"caller"},
    "hermes.v1.DecisionService/ExportRun": {"caller"},
    "hermes.v1.DecisionService/GetFile": {"caller"},
    "hermes.v1.DecisionService/GetPrompt": {"caller"},
    "hermes.v1.DecisionService/GetCatalog": {"caller"},
    "hermes.v1.DecisionService/ExportCatalog": {"caller"},
    "hermes.v1.DecisionService/PauseRun": {"caller"},
    "hermes.v1.DecisionService/CancelRun": {"caller"},
    "hermes.v1.DecisionService/ResumeRun": {"caller"},
    "hermes.v1.DecisionService/RetryRun": {"caller"},
    "hermes.v1.DecisionService/ListSessions": {"caller"},
    "hermes.v1.DecisionService/ResetSession": {"caller"},
    "hermes.v1.DecisionService/SearchTools": {"caller"},
    "hermes.v1.DecisionService/AddFact": {"caller"},
    "hermes.v1.DecisionService/ListFacts": {"caller"},
    "hermes.v1.DecisionService/ForgetFacts": {"caller"},
    "hermes.v1.DecisionService/ListAgents": {"caller"},
    "hermes.v1.DecisionService/ListTriggers": {"caller"},
    "hermes.v1.DecisionService/TriggerSchedule": {"caller"},
    "hermes.v1.DecisionService/PublishEvent": {"caller"},
    "hermes.v1.DecisionService/PublishCloudEvents": {"caller"},
    "hermes.v1.DecisionService/DeliverWebhook": set(),  # It takes only a signature, which an empty request lacks.
    "hermes.v1.DecisionService/GetEvents": {"caller"},
    "hermes.v1.DecisionService/ListEvents": {"caller"},
    "hermes.v1.DecisionService/ReplayEvent": {"caller"},
    "hermes.v1.DecisionService/ConsumeEvents": {"caller"},
    "hermes.v1.DecisionService/ListApprovals": {"caller"},
    "hermes.v1.DecisionService/DecideApproval": {"caller"},
    "hermes.v1.DecisionService/AnswerRun": {"caller"},
    "hermes.v1.DecisionService/CompleteCall": ANYONE,  # The ticket in the request is its credential.
    "hermes.v1.DecisionService/WatchInbox": {"caller"},
    "hermes.v1.DecisionService/ListQuestions": {"caller"},
    "hermes.v1.DecisionService/ListNeededConnections": {"caller"},
    "hermes.v1.DecisionService/ListDecidedApprovals": {"caller"},
    "hermes.v1.DecisionService/ListOutcomes": {"caller"},
    "hermes.v1.DecisionService/ResolveOutcome": {"caller"},
    "hermes.v1.DecisionService/GetUsage": {"caller"},
    "hermes.v1.DecisionService/GetUsageSeries": {"caller"},
    "hermes.v1.DecisionService/DeleteRun": {"caller"},
    "hermes.v1.DecisionService/EraseUser": {"caller"},
    "hermes.v1.DecisionService/ListAudit": {"caller"},
    "hermes.v1.DecisionService/ListBudgets": {"caller"},
    "hermes.v1.DecisionService/TestPolicy": {"caller"},
    "hermes.v1.DecisionService/ReplayPolicy": {"caller"},
    "hermes.v1.DecisionService/GetApproval": {"caller"},
    "hermes.v1.DecisionService/ListConnections": {"caller"},
    "hermes.v1.DecisionService/GetConnectionLink": {"caller"},
    "hermes.v1.DecisionService/BeginConnection": {"caller"},
    "hermes.v1.DecisionService/FinishConnection": {"caller"},
    "hermes.v1.DecisionService/RemoveConnection": {"caller"},
    "hermes.v1.DecisionService/GetCaller": {"caller"},
    # Signing in is how a caller gets a token.
    "hermes.v1.DecisionService/GetSignIn": ANYONE,
    "hermes.v1.DecisionService/BeginSignIn": ANYONE,
    "hermes.v1.DecisionService/FinishSignIn": ANYONE,
    "hermes.v1.DecisionService/BeginDeviceSignIn": ANYONE,
    "hermes.v1.DecisionService/PollDeviceSignIn": ANYONE,
    "hermes.v1.DecisionService/RenewSignIn": set(),  # It takes only a login, which an empty request lacks.
    "hermes.v1.DecisionService/SignOut": ANYONE,
    "hermes.internal.v2.RouterService/Settle": {"mesh"},
    "hermes.internal.v2.ExecutorService/Settle": {"mesh"},
    "hermes.internal.v2.RouterService/Receive": {"mesh"},
    "hermes.internal.v2.ExecutorService/Receive": {"mesh"},
    "hermes.internal.v2.TunnelService/Carry": {"mesh"},
    "hermes.v1.ToolService/Settle": {"own key"},
    "grpc.health.v1.Health/List": ANYONE,
    "hermes.internal.v2.RouterService/ListTools": {"mesh"},
    "hermes.internal.v2.RouterService/GetCatalog": {"mesh"},
    "hermes.internal.v2.RouterService/ExportCatalog": {"mesh"},
    "hermes.internal.v2.RouterService/Call": {"mesh"},
    "hermes.internal.v2.RouterService/Explain": {"mesh"},
    "hermes.internal.v2.RouterService/Judge": {"mesh"},
    "hermes.internal.v2.RouterService/Identify": {"mesh"},
    "hermes.internal.v2.RouterService/TestPolicy": {"mesh"},
    "hermes.internal.v2.RouterService/ReplayPolicy": {"mesh"},
    "hermes.internal.v2.RouterService/FlushAudit": {"mesh"},
    "hermes.internal.v2.ExecutorService/Execute": {"mesh"},
    "hermes.internal.v2.ExecutorService/ReserveSlot": {"mesh"},
    "hermes.v1.ToolService/Describe": {"own key"},
    "hermes.v1.ToolService/Invoke": {"own key"},
    "grpc.health.v1.Health/Check": ANYONE,
    "grpc.health.v1.Health/Watch": ANYONE,
    "grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": ANYONE,
}


def survey(address):
    """For each RPC, the credentials that get past authentication with an empty request."""
    with grpc.insecure_channel(address) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        pool = DescriptorPool(database)
        methods = [f"{name}/{m.name}" for name in database.get_services() for m in pool.FindServiceByName(name).methods]
        return {
            method: {kind for kind, secret in CREDENTIALS.items() if is_taken(channel, method, secret)}
            for method in methods
        }


def is_taken(channel, method, secret):
    # Once it is taken, WatchRuns says nothing until a run changes.
    seconds = 1 if method.endswith("/WatchRuns") and secret == CREDENTIALS["caller"] else 30
    metadata = [("authorization", f"Bearer {secret}")] if secret else []
    call = channel.unary_stream(f"/{method}")(b"", timeout=seconds, metadata=metadata)
    try:
        next(call, None)
    except grpc.RpcError as error:
        assert not any(each and each in error.details() for each in CREDENTIALS.values())
        return error.code() is not grpc.StatusCode.UNAUTHENTICATED
    finally:
        call.cancel()
    return True


async def test_each_rpc_takes_its_own_kind_of_credential_and_no_other(routing):
    tools = await routing.serve(echo(), name="billing", key=key_of("billing"))
    router = await routing.start_all(auth={"mesh_token": MESH, "tokens": [entry("ana", roles=["admin"])]})
    seen = set()
    for address in (router.front, router.router.address, routing.executor.address, tools.address):
        found = await asyncio.to_thread(survey, address)
        assert found == {method: TAKEN.get(method, "an entry in TAKEN") for method in found}
        seen |= found.keys()
    assert seen == TAKEN.keys()
