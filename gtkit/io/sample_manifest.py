"""The hidden file that marks an output directory of `gtkit sample`, and lists what it wrote there."""

MANIFEST_NAME = ".gtkit-sample"
