"""The key by which the decision service trusts the callers' addresses that the gateway reports. It grants no more."""

VARIABLE = "HERMES_GATEWAY_KEY"  # The gateway and the decision service both read the key from this variable.
HEADER = "hermes-gateway"  # This metadata marks a request as forwarded, and carries the key if there is one.
