"""The `agree` command."""
