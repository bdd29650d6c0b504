"""The sheets, tables and JSON of `compare`. `builder` assembles them."""
