"""hermes.v1.DecisionService."""

from hermes_agent.decision.api.calling import Calling
from hermes_agent.decision.api.deciding import Deciding
from hermes_agent.decision.api.outcomes import OutcomeHandlers
from hermes_agent.decision.api.prompts import Prompts
from hermes_agent.decision.api.publishing import Publishing
from hermes_agent.decision.api.reading import Reading
from hermes_agent.decision.api.remembering import Remembering
from hermes_agent.decision.api.scheduling import Scheduling
from hermes_agent.decision.api.starting import Starting
from hermes_agent.mesh.proto.v1.decision_pb2_grpc import DecisionServiceServicer


class Handlers(  # type: ignore[misc]
    Starting,
    Reading,
    Prompts,
    Deciding,
    OutcomeHandlers,
    Calling,
    Remembering,
    Publishing,
    Scheduling,
    DecisionServiceServicer,
):
    pass
