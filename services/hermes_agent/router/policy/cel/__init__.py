"""The CEL expressions in rules: how they are compiled, evaluated, and compared with tools' schemas."""
