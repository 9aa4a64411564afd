"""What a person found out about a write of unknown outcome, as a word and as decision.proto's `Resolution`."""

from typing import Literal

from hermes_agent.mesh.proto.v1 import decision_pb2 as pb

Resolution = Literal["happened", "not-happened"]

NAMES: dict[int, Resolution] = {pb.RESOLUTION_HAPPENED: "happened", pb.RESOLUTION_NOT_HAPPENED: "not-happened"}
NUMBERS: dict[str, "pb.Resolution.ValueType"] = {name: pb.Resolution.ValueType(n) for n, name in NAMES.items()}
