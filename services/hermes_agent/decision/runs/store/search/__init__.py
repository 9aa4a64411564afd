"""Finds runs. `words` splits text, `terms` says what a run is found by, `index` holds that, and `query` asks it."""
