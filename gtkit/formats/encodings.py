"""Infer `Source.encoding` for multi-file formats, whose parsers may run in other processes."""

from dataclasses import replace
from pathlib import Path

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.inference import Inference
from gtkit.formats.context import LoadContext
from gtkit.i18n.message import _
from gtkit.io.filesystem import is_directory, read_bytes, walk_files
from gtkit.io.member_names import strip_gzip_suffix
from gtkit.io.text import DEFAULT_ENCODING, has_declared_encoding, is_utf8


def add_inferred_encoding(annotations: AnnotationSet, suffixes: tuple[str, ...], context: LoadContext) -> AnnotationSet:
    """Set the encoding of `annotations` if a name is not ASCII and a file with one of `suffixes` is not Unicode.

    Such a file was decoded as Windows-1252, unless `context.options` give an encoding.
    """
    source, names = annotations.source, (*(annotations.classes.names or ()), *(annotations.images.names or ()))
    if context.options.encoding or source.encoding or all(map(str.isascii, names)):
        return annotations
    files = source.files
    if len(files) == 1 and is_directory(files[0]):  # an archive
        files = tuple(f"{files[0]}/{name}" for name in walk_files(Path(files[0])))
    contents = (read_bytes(file) for file in files if strip_gzip_suffix(file).lower().endswith(suffixes))
    if all(data.isascii() or has_declared_encoding(data) or is_utf8([data]) for data in contents):
        return annotations
    return replace(annotations, source=replace(source, encoding=DEFAULT_ENCODING))


def record_encoding(annotation_set: AnnotationSet) -> AnnotationSet:
    """Add an inference to `annotation_set` if its encoding was inferred."""
    if (encoding := annotation_set.source.encoding) is None:
        return annotation_set
    evidence = _("The text is not UTF-8, and is read as {encoding}.", encoding)
    return annotation_set.add_inference(Inference("encoding", encoding, evidence, "--encoding"))
