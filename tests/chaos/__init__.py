"""Faults against a real cluster, judged from the tools' own record of effects. docs/chaos.md has the method."""

import os

os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # or gRPC would restart its threads around each child's start
