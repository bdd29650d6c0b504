"""`--baseline`: read an earlier JSON report, and check that its metrics are comparable with those of this run."""
