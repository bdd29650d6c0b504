"""Turn ground truth and a model's windows or detections into a report.

>>> gtkit.evaluate("truth.json", "detections.json").save("report.xlsx")
"""

from gtkit.core.diagnostics import Finding, InputError
from gtkit.version import __version__
lazy from gtkit.commands.agree.api import Agreement, agree
lazy from gtkit.commands.check.api import Inspection, check
lazy from gtkit.commands.compare.api import Comparison, compare
lazy from gtkit.commands.convert.api import Conversion, convert
lazy from gtkit.commands.diff.api import Difference, diff
lazy from gtkit.commands.evaluate.api import Evaluation, WindowEvaluation, evaluate, windows
lazy from gtkit.commands.evaluate.evaluator import Evaluator
lazy from gtkit.commands.sample.api import Sample, sample

# NumPy and the engine are loaded on first use, so that `gtkit --help` is quick.
lazy from gtkit.core.annotation_set import AnnotationSet
lazy from gtkit.formats.loading import load

__all__ = [
    "Agreement",
    "AnnotationSet",
    "Comparison",
    "Conversion",
    "Difference",
    "Evaluation",
    "Evaluator",
    "Finding",
    "InputError",
    "Inspection",
    "Sample",
    "WindowEvaluation",
    "__version__",
    "agree",
    "check",
    "compare",
    "convert",
    "diff",
    "evaluate",
    "load",
    "sample",
    "windows",
]
