"""Builders, reference implementations and assertions that tests share."""
