"""The labels and descriptions of the metrics that each protocol defines."""

from gtkit.i18n.message import _
from gtkit.reporting.model import ValueType

PROTOCOL_TITLES = {
    "coco": _("The 12 COCO figures"),
    "voc": _("Pascal VOC figures"),
    "lvis": _("The 13 LVIS figures"),
    "openimages": _("Open Images figures"),
}

PROTOCOL_METRIC_DEFINITIONS: dict[str, tuple[str, ValueType, str]] = {
    "coco_AP": ("AP", "ratio", _("Average precision, over overlaps from 50% to 95%.")),
    "coco_AP50": ("AP50", "ratio", _("Average precision at 50% overlap.")),
    "coco_AP75": ("AP75", "ratio", _("Average precision at 75% overlap: tight boxes.")),
    "coco_APs": (_("AP, small"), "ratio", _("AP on objects of up to 32 x 32 pixels.")),
    "coco_APm": (_("AP, medium"), "ratio", _("AP on objects from 32 x 32 to 96 x 96 pixels.")),
    "coco_APl": (_("AP, large"), "ratio", _("AP on objects of 96 x 96 pixels and more.")),
    "coco_AR1": ("AR1", "ratio", _("Average recall with 1 prediction per image and class.")),
    "coco_AR10": ("AR10", "ratio", _("Average recall with 10 predictions per image and class.")),
    "coco_AR100": ("AR100", "ratio", _("Average recall with 100 predictions per image and class.")),
    "coco_AR": ("AR", "ratio", _("Average recall with 20 predictions per image and class.")),
    "coco_AR50": ("AR50", "ratio", _("Recall at 50% OKS.")),
    "coco_AR75": ("AR75", "ratio", _("Recall at 75% OKS.")),
    "coco_ARs": (_("AR, small"), "ratio", _("AR100 on small objects.")),
    "coco_ARm": (_("AR, medium"), "ratio", _("AR100 on medium objects.")),
    "coco_ARl": (_("AR, large"), "ratio", _("AR100 on large objects.")),
    "voc_AP": (_("AP, all points"), "ratio", _("Area under the precision-recall curve (VOC 2010 and later).")),
    "voc_AP11": (_("AP, 11 points"), "ratio", _("The same curve, sampled at 11 recalls (VOC 2007).")),
    "lvis_APr": (_("AP, rare"), "ratio", _("AP on classes with up to 10 training images.")),
    "lvis_APc": (_("AP, common"), "ratio", _("AP on classes with 11 to 100 training images.")),
    "lvis_APf": (_("AP, frequent"), "ratio", _("AP on classes with more than 100 training images.")),
    "lvis_AR300": ("AR300", "ratio", _("Average recall with 300 predictions per image.")),
    "lvis_ARs": (_("AR, small"), "ratio", _("AR300 on small objects.")),
    "lvis_ARm": (_("AR, medium"), "ratio", _("AR300 on medium objects.")),
    "lvis_ARl": (_("AR, large"), "ratio", _("AR300 on large objects.")),
    "openimages_AP": (
        _("AP, groups ignored"),
        "ratio",
        _("Group-of boxes, and predictions inside them, do not count."),
    ),
    "openimages_APgroups": (
        _("AP, groups counted"),
        "ratio",
        _("Each group-of box is one object to find, as in the Open Images Challenge."),
    ),
}
PROTOCOL_METRIC_DEFINITIONS |= {
    key.replace("coco", "lvis"): definition
    for key, definition in PROTOCOL_METRIC_DEFINITIONS.items()
    if "coco_AP" in key
}
