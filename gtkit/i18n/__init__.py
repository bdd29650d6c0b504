"""Translatable messages and their catalogs."""
