"""The report of `agree`."""
