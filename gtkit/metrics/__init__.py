"""Metrics, computed as pure functions of the match table."""
