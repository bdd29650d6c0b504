"""Image files in a directory per class."""
