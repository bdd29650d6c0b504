"""The `FormatSpec` of image files in a directory per class."""

from gtkit.formats.spec import FormatSpec
lazy from gtkit.formats.directories import reader

# The lambdas keep the import lazy.
FORMAT: FormatSpec = FormatSpec(
    name="directories",
    read=lambda _files, context: reader.reject_input(context),
    suffixes=(),
    find_dataset=lambda directory, names, context: (
        reader.find_dataset(directory, names, context) if any("/" in name for name in names) else None
    ),
    encoding_suffixes=(),
)
