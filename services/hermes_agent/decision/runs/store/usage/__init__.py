"""Who used how many tokens. `entries` writes it down, `report` adds it up, and `families` adds children to parents."""
