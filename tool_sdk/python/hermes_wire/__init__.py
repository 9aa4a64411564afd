"""The code that tool servers and the Hermes services share: gRPC, JSON, tracing, logs and Consul."""

import os

# With fork support, gRPC starts its threads again in every forked child, where they work on the parent's connections
# and can crash it. It reads this when the first channel or server is made.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
