"""Stop on a set that holds several annotations of one image, whose objects would count more than once."""

from dataclasses import replace

from gtkit.core.annotation_set import AnnotationSet
from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.options.input import InputOptions


def resolve_annotation_passes(annotations: AnnotationSet, options: InputOptions) -> AnnotationSet:
    """Raise the `several-sets` finding of `annotations`, or remove it if `options` split the set by annotator."""
    finding = next((finding for finding in annotations.findings if finding.code == FindingCode.SEVERAL_SETS), None)
    if finding is None:
        return annotations
    if finding.severity == "error" or not options.separates_sets:
        raise InputError(finding.code, finding.message, finding.remedy, annotations.source.path)
    return replace(annotations, findings=tuple(other for other in annotations.findings if other is not finding))
