"""Functions from one `AnnotationSet` to another."""
