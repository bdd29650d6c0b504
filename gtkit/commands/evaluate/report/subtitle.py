"""The Summary's subtitle, which names the model and its test set."""

import re
from pathlib import PurePosixPath

from gtkit.commands.inputs import derive_set_names
from gtkit.evaluation.base import BaseEvaluation
from gtkit.i18n.message import _, format_count

# The default output names of detection frameworks, which do not identify a model.
_GENERIC_NAME = re.compile(r"(coco_instances_|best_)?(predictions|preds|detections|results|labels)", re.IGNORECASE)


def describe_inputs(evaluation: BaseEvaluation) -> str:
    """Name the inputs of `evaluation`, and count the images or rows that it scores."""
    truth, predictions = evaluation.truth.source, evaluation.predictions.source
    cases = format_count(len(evaluation.truth.images), evaluation.case_noun)
    if evaluation.has_one_input:
        return _("{name}, {cases}.", truth.name, cases)
    if not predictions.files:  # an in-memory input has no file name to name the model by
        return _("{predictions} against {truth}, {images}.", predictions.name, truth.name, cases)
    return _('Model "{name}", tested on {images} of {truth}.', _derive_model_name(evaluation), cases, truth.name)


def _derive_model_name(evaluation: BaseEvaluation) -> str:
    """Return the name that `compare` gives the predictions of `evaluation`. A generic name keeps its directory."""
    source = evaluation.predictions.source
    name = source.qualified_name or derive_set_names([evaluation.predictions, evaluation.truth])[0]
    directory_name = PurePosixPath(source.name).parent.name
    return f"{directory_name}/{name}" if directory_name and _GENERIC_NAME.fullmatch(name) else name
