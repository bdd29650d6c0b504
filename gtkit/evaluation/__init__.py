"""The evaluation that `evaluate`, `windows` and `compare` share."""
