"""The gRPC handlers of hermes.v1.DecisionService."""
