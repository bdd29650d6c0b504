"""YOLO label files and Ultralytics datasets."""
