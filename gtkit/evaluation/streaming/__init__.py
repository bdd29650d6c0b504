"""Evaluation of large window tables in chunks."""
