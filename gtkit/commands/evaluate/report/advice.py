"""What to try next, for each kind of insight."""

from gtkit.i18n.message import _
from gtkit.metrics.error_attribution import Reason

UNPREDICTED_CLASSES = _(
    "Check the class names, and that the model was trained on these classes. --class leaves them out."
)
LOW_SCORING_CLASSES = _("Some match at lower scores: give them a lower threshold, or more training examples.")
UNMATCHED_CLASSES = _("Check their labels, and add training examples of them.")
SCORE_CUTOFF = _("Export the predictions again with a confidence threshold near 0, such as 0.001.")
CONFUSED_PAIR = _("Check that the two are labelled consistently, and add examples that tell them apart.")
BETTER_THRESHOLD = _("Try that threshold, and confirm it on other images. It needs no retraining.")
WEAK_MODEL = _("Improve the model itself, with more training data or a stronger architecture.")
LABEL_ERRORS = _("Have those labels checked, then evaluate again.")
POOR_WINDOW_OVERLAP = _("Scan with more window sizes or a smaller step.")
NO_WINDOWS = _("Scan those images too, or leave them out with --image-set.")

# Keyed by the rate that is low.
WEAK_CLASS = {
    "recall": _("Check the labels of that class, and add training examples of it."),
    "precision": _("Raise the threshold of that class, or train on what is mistaken for it."),
}
WEAK_SLICE = {
    "recall": _("Add training examples of that kind."),
    "precision": _("Look at those false alarms, and add such cases to the training data."),
}
SMALL_OBJECTS = _("Try a higher input resolution, or cut the images into tiles.")

_WRONG_CLASS = _("Check their labels on the Mistakes sheet, and add examples that tell those classes apart.")
_POOR_FIT = _("Check how tightly the labels are drawn, or try a higher input resolution.")
_CROWDING = _("Loosen non-maximum suppression, and add crowded scenes to the training data.")
BY_REASON = {
    Reason.WRONG_CLASS: _WRONG_CLASS,
    Reason.POOR_BOX: _POOR_FIT,
    Reason.BOTH: _("Look at them on the Mistakes sheet: they may be unlabelled objects."),
    Reason.DUPLICATE: _("Apply non-maximum suppression, or make it stricter."),
    Reason.BACKGROUND: _("Check them for unlabelled objects, and train on the rest as negative examples."),
    Reason.MISSED: _("Add training examples like the misses on the Mistakes sheet."),
    Reason.NEAR_OTHER_MATCH: _CROWDING,
    Reason.LOW_SCORE: _("If misses cost more than false alarms, lower the threshold: see the Thresholds sheet."),
    Reason.SHARED_BOX: _CROWDING,
}
POOR_WINDOW = _("Merge overlapping windows with --nms, or train on such partial views as negative examples.")
