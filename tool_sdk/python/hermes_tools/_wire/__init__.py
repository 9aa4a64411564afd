"""The plumbing that tool servers and the Hermes services share: gRPC, JSON, tracing, logs and Consul."""
