"""What was inferred from the inputs, for the terminal, the About sheet and the JSON."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.inference import Inference
from gtkit.i18n.message import _, join_messages
from gtkit.reporting.metric_definitions import truncate_text
from gtkit.reporting.model import FileInference, KeyValueTable

_MAX_FILES_PER_LINE = 3


def collect_inferences(annotation_sets: Iterable[AnnotationSet]) -> list[FileInference]:
    """Return the distinct inferences of `annotation_sets`, several of which may come from one file."""
    entries = (
        FileInference(annotation_set.source.name, inference)
        for annotation_set in annotation_sets
        for inference in annotation_set.inferences.values()
    )
    return list(dict.fromkeys(entries))


def format_inference_lines(entries: Sequence[FileInference]) -> list[str]:
    """Return one line per inference in `entries`. Files with the same inference share a line."""
    files_by_inference: defaultdict[Inference, list[str]] = defaultdict(list)
    for file, inference in entries:
        files_by_inference[inference].append(file)
    lines: list[str] = []
    for inference, files in files_by_inference.items():
        names = join_messages(", ", files[:_MAX_FILES_PER_LINE])
        if len(files) > _MAX_FILES_PER_LINE:
            names += " " + _("and {count:,} more", len(files) - _MAX_FILES_PER_LINE)
        lines.append(names + ": " + _describe_inference(inference))
    return lines


def build_inference_facts(entries: Sequence[FileInference]) -> list[KeyValueTable]:
    """Return the About sheet's table of `entries`, or no table if there are none."""
    items = [(truncate_text(file), _describe_inference(inference)) for file, inference in entries]
    return [KeyValueTable(_("Inferred from the data"), items)] if items else []


def serialize_inferences(entries: Sequence[FileInference]) -> list[dict[str, Any]]:
    """Return `entries` as JSON records."""
    return [{"file": file} | {key: str(text) for key, text in vars(inference).items()} for file, inference in entries]


def _describe_inference(inference: Inference) -> str:
    override = _("Override with {option}.", inference.option) if inference.option else ""
    return join_messages(" ", [inference.evidence, override])
