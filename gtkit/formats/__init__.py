"""Annotation formats: their registry, detection, readers and writers."""
