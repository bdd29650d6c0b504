"""Evaluate a window classifier as a detector: apply non-maximum suppression (NMS), then match one to one."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from gtkit.core.diagnostics import InputError
from gtkit.core.finding_codes import FindingCode
from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.detection import DetectionEvaluation, apply_protocol, suppress_overlaps
from gtkit.evaluation.operating_point import OperatingPoint
from gtkit.i18n.message import _


class NmsEvaluation(DetectionEvaluation):
    """The windows that remain after NMS, scored as detections at the classifier's threshold."""

    command = "windows"

    def __init__(self, classifier: BaseEvaluation, nms: float) -> None:
        windows, self.classifier, self.nms = classifier.predictions, classifier, nms
        if classifier.unit != "window":
            remedy = _("Leave it out, or give each window a box and a score.")
            raise InputError(
                FindingCode.BAD_OPTION, _("--nms was given, but there are no boxes."), remedy, windows.source.path
            )
        if windows.score is not None:
            windows = windows.take(classifier.accepted if classifier.threshold is None else windows.score > -np.inf)
        options = replace(classifier.options, require=())
        BaseEvaluation.__init__(self, apply_protocol(classifier.aligned), suppress_overlaps(windows, nms), options)

    @cached_property
    def operating_point(self) -> OperatingPoint:
        return self.classifier.operating_point
