"""File access and text decoding, independent of any annotation format."""
