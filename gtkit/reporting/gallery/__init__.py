"""Thumbnails of objects and predictions."""
