"""`tool_policies`: each rule is a list of checks, which one evaluator runs over the facts of a call."""
