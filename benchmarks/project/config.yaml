# The benchmark copies this project, and sets the addresses and LLM_* in the environment.
services:
  decision: ${BENCH_DECISION}
  router: ${BENCH_ROUTER}
  executor: ${BENCH_EXECUTOR}
discovery:
  static: ["${BENCH_TOOLS}"]

default_policy: deny
tool_policies:
  - tools: ["lookup_*"]
  - tools: ["lookup_*"]
    rate_limit: {rate: 1000000/minute, per: user}  # checked on every call, and never reached
