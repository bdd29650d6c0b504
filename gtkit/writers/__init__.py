"""Writers of a report, one per output format."""
