"""The report of `diff`."""
