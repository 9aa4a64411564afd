"""`make demo`: one task through the whole of Hermes, with its steps, its effect and its trace."""
