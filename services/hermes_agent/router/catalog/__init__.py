"""Which tools exist, and which replicas of which tool servers offer them."""
