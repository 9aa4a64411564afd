"""The agent loop as pure functions: a run's steps are replayed into a state, and the state says what to do next."""
