"""The Excel writer."""
