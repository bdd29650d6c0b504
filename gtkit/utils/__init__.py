"""General utilities that do not depend on the data model."""
