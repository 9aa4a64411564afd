"""The agent loop as pure functions: steps fold into a state, and the state says what to do next."""
