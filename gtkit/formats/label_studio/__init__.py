"""The JSON exports of Label Studio."""
