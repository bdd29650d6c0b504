"""The document model and the builders that all commands share."""
