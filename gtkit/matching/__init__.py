"""Matching algorithms, which turn overlapping pairs into a match table."""
