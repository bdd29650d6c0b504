"""One package per command, each with its API, analysis and report."""
