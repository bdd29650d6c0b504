"""The rules that `check` applies to a dataset."""
