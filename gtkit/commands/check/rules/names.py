"""Rules for names: near-identical class names, and images that share a name."""

from collections.abc import Iterator

from gtkit.commands.check.problems import Problem
from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import Finding, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.similar_names import list_typo_keys, to_singular_key
from gtkit.i18n.message import _, format_count
from gtkit.utils.normalization import split_path

_MIN_FREQUENCY_RATIO = 5


def find_similar_classes(annotations: AnnotationSet) -> Iterator[Problem]:
    """Yield the classes of `annotations` whose name resembles that of a more frequent class, by shared lookup keys."""
    class_counts = {name: count for name, count in annotations.class_counts.items() if count}
    name_by_singular_key: dict[str, str] = {}
    name_by_typo_key: dict[str, str] = {}
    findings = []
    for name in sorted(class_counts, key=lambda name: -class_counts[name]) if annotations.classes.names else ():
        common_name = name_by_singular_key.setdefault(to_singular_key(name), name)
        similar_names = [name_by_typo_key.setdefault(key, name) for key in list_typo_keys(name)]
        if common_name == name:
            min_count = _MIN_FREQUENCY_RATIO * class_counts[name]
            common_name = next((candidate for candidate in similar_names if class_counts[candidate] >= min_count), name)
        if common_name != name:
            rare, common = (
                _("{name} ({uses})", format_value(candidate), format_count(class_counts[candidate], "use"))
                for candidate in (name, common_name)
            )
            message = _("{first} and {second} may be one class.", rare, common)
            remedy = _("If so, rename one, or give --rename OLD=NEW.")
            record = _("class {name}", name)
            findings.append(
                Finding(FindingCode.SIMILAR_CLASSES, "warning", message, annotations.source.name, record, remedy)
            )
    if findings:
        yield Problem.from_findings(findings)


def find_repeated_image_names(annotations: AnnotationSet) -> Iterator[Problem]:
    """Yield the images of `annotations` whose file name also belongs to an earlier image id."""
    images, first_row_by_path, findings = annotations.images, dict[object, int](), []
    if not (images.is_explicit and images.names and images.ids):
        return
    for row, (path, name) in enumerate(zip(images.names, images.display_names, strict=True)):
        if (first_row := first_row_by_path.setdefault(split_path(path), row)) != row:
            message = _(
                "The ids {first} and {second} both name {name}.",
                format_value(images.ids[first_row]),
                format_value(images.ids[row]),
                format_value(name),
            )
            remedy = _("Keep one entry per image file, or include the directory in each name.")
            record = _("image {name}", name)
            findings.append(
                Finding(FindingCode.REPEATED_NAME, "warning", message, annotations.source.name, record, remedy)
            )
    if findings:
        yield Problem.from_findings(findings)
