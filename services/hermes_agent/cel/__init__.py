"""What the router's rules and the decision service's budgets share of CEL."""
