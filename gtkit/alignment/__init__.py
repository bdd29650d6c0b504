"""Joins of annotation sets by image and by class, and the checks that they fit each other."""
