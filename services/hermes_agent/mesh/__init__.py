"""What only the services need to reach each other: channels, shared streams, and the protocols between them."""
