"""Tables with a row per box or per image."""
