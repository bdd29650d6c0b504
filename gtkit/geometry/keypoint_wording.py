"""The wording of reports on keypoints, which are matched by similarity and need not overlap."""

from gtkit.geometry.wording import GeometryWording
from gtkit.i18n.message import _, make_noun

_OVERRIDES = {
    "Overlap (IoU)": _("Similarity (OKS)"),
    "Overlap\xa0{overlap}": _("OKS\xa0{overlap}"),
    "Same boxes (mean IoU)": _("Same poses (mean OKS)"),
    "The mean overlap of the paired boxes.": _("The mean OKS of the paired poses."),
    "A {shape} must overlap an object by at least {iou:g}% (IoU).": _(
        "A pose must have a keypoint similarity (OKS) of at least {iou:g}% with an object."
    ),
    "Two {shapes} are the same object when they overlap by at least {iou:g}% (IoU).": _(
        "Two poses are the same object when their keypoint similarity (OKS) is at least {iou:g}%."
    ),
    " They give {share} of those the same class, with {shapes} that overlap by {overlap} on average.": _(
        " They give {share} of those the same class, with a mean OKS of {overlap}."
    ),
    "the outline that overlaps the others most": _("the pose that is most similar to the others"),
    "quality over all score thresholds and overlaps from 50% to 95%": _(
        "quality over all score thresholds and OKS from 50% to 95%"
    ),
    "COCO. Within each image and class, predictions go by falling score. Each takes the free object that it overlaps "
    "most, so an object is found at most once. What is left is then paired across classes.": _(
        "COCO. Within each image and class, predictions go by falling score. Each takes the free object with the "
        "highest OKS, so an object is found at most once. What is left is then paired across classes."
    ),
    "The mean of precision at 101 recalls and 10 overlaps from 50% to 95%, averaged over the classes that have "
    "objects. Every prediction counts, whatever its score.": _(
        "The mean of precision at 101 recalls and 10 OKS thresholds from 50% to 95%, averaged over the classes that "
        "have objects. Every prediction counts, whatever its score."
    ),
    "on background, with at most 10% overlap (IoU) with any object to find": _(
        "on background, with an OKS of at most 10% with any object to find"
    ),
    "overlooked altogether, with no accepted prediction that overlaps by 10% (IoU)": _(
        "overlooked altogether, with no accepted prediction that reaches an OKS of 10%"
    ),
    "No object to find overlaps it by more than 10% (IoU).": _("Its OKS with every object to find is at most 10%."),
    "The class is right, but the overlap is between 10% and the required minimum.": _(
        "The class is right, but the OKS is between 10% and the required minimum."
    ),
    "The {shape} overlaps an object of another class, but not enough.": _(
        "The pose resembles an object of another class, but not enough."
    ),
    "No accepted prediction overlaps the object by 10% (IoU) or more.": _(
        "No accepted prediction reaches an OKS of 10% with the object."
    ),
    "Each accepted prediction that overlaps the object by 10% (IoU) or more found another, or is ignored.": _(
        "Each accepted prediction that reaches an OKS of 10% with the object found another, or is ignored."
    ),
    "With every prediction counted, whatever its score, {ap} at this overlap is {value}. Each cost is what it would "
    "gain if that type of error alone were mended.": _(
        "With every prediction counted, whatever its score, {ap} at this OKS is {value}. Each cost is what it would "
        "gain if that type of error alone were mended."
    ),
    "Check how tightly the labels are drawn, or try a higher input resolution.": _(
        "See which keypoints are least accurate, or try a higher input resolution."
    ),
    "AP at 50% overlap": _("AP at 50% OKS"),
    "mAP at 50% overlap": _("mAP at 50% OKS"),
    "AP when a loosely fitting box is enough.": _("AP when a loosely fitting pose is enough."),
    "The 12 COCO figures": _("The 10 COCO figures for keypoints"),
    "Average precision, over overlaps from 50% to 95%.": _("Average precision, over OKS from 50% to 95%."),
    "Average precision at 50% overlap.": _("Average precision at 50% OKS."),
    "Average precision at 75% overlap: tight boxes.": _("Average precision at 75% OKS: accurate keypoints."),
    "AR100 on medium objects.": _("AR on medium objects."),
    "AR100 on large objects.": _("AR on large objects."),
}

KEYPOINT_WORDING = GeometryWording(
    make_noun("pose"),
    make_noun("pose"),
    _("poses"),
    _(
        "Object keypoint similarity: the mean, over an object's labelled keypoints, of a value that falls from 1 to 0 "
        "with the distance to the predicted keypoint. A larger object, and a keypoint with a larger sigma, tolerate a "
        "larger distance."
    ),
    "OKS",
    _OVERRIDES,
)
