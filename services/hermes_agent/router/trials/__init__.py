"""`policy test` and `policy replay`: the gate judges calls that are never made, on facts from a file or the store."""
