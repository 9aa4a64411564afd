"""A payment that survives the death of the executor, and is made once."""
