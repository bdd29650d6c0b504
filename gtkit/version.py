__version__ = "0.1.0"

SCHEMA = 1
"""The version of the JSON report's format."""
