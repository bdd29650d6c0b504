"""`gtkit sample`: labelled crops, hard negatives and sliding-window tables."""
