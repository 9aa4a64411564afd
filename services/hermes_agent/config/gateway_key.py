"""How the gateway vouches for its callers' addresses. The key says only that: it is nobody's token."""

VARIABLE = "HERMES_GATEWAY_KEY"  # the variable, which the gateway and the decision service share
HEADER = "hermes-gateway"  # metadata: marks a request as passed on, and carries the key if there is one
