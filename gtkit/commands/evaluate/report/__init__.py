"""The sheets, tables and JSON of `evaluate` and `windows`. `builder` assembles them."""
