"""COCO datasets and results."""
