"""The `evaluate` and `windows` commands, and `Evaluator`."""
