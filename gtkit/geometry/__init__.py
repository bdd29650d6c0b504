"""Overlap and area computations for boxes, masks and polygons."""
