"""Which images are scored. The truth sets the denominator, unless the user names a subset."""

from dataclasses import replace

import numpy as np

from gtkit.alignment.images import apply_image_ids, join_images, locate_image, match_images, record_renamed_join
from gtkit.core.annotation_set import AnnotationSet, ImageCatalog
from gtkit.core.diagnostics import InputError, format_examples, format_option, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.format_traits import ImageListing
from gtkit.core.image_index import match_ids
from gtkit.core.inference import Inference
from gtkit.formats.class_names import is_numbered
from gtkit.i18n.message import Message, _, format_count
from gtkit.options.input import ImagePolicy, InputOptions
from gtkit.utils.arrays import BoolArray, FloatArray, IntArray, indices_to_mask
from gtkit.utils.normalization import casefold_name
lazy from gtkit.alignment.rename_proposals import propose_renaming


def get_image_listing(annotation_set: AnnotationSet) -> ImageListing:
    """Return how `annotation_set` lists its images, which determines what a missing image means."""
    return annotation_set.source.traits.image_listing if annotation_set.images.is_explicit else "objects_only"


def select_images(
    truth: AnnotationSet, predictions: AnnotationSet, options: InputOptions, *, is_classifier: bool
) -> tuple[AnnotationSet, AnnotationSet]:
    """Return `truth` and `predictions` over the scored images, under the image policies of `options`.

    `is_classifier` affects the policy that is inferred for missing images.
    """
    has_rows = indices_to_mask(predictions.image, len(predictions.images))
    indices = join_images(truth, predictions, has_rows)
    _check_sizes(truth, predictions, indices, options)
    predictions = record_renamed_join(truth.images, _record_stem_join(truth, predictions, indices), indices)
    truth, predictions, indices = _apply_unknown_policy(truth, predictions, indices, has_rows, options)
    is_named = indices_to_mask(indices[indices >= 0], len(truth.images))
    listing = get_image_listing(predictions)
    predictions = replace(predictions, images=truth.images, image=indices.take(predictions.image))
    predictions = replace(
        predictions, is_normalized=predictions.is_normalized and bool(truth.images.is_unsized[predictions.image].any())
    )
    is_scored = np.ones(len(truth.images), bool)
    if options.missing_policy is None and options.image_set is None and (split := _find_split(predictions, is_named)):
        is_scored = truth.images.splits[split]
        predictions = _record_split(predictions, split, is_scored)
    if (is_missing := is_scored & ~is_named).any():
        policy = options.missing_policy
        if policy is None:
            policy = _infer_missing_policy(truth, predictions, is_missing, listing, options, is_classifier)
        predictions = _report_missing_images(predictions, is_missing, is_scored, policy, options)
        is_scored = is_scored & is_named if policy == "skip" else is_scored
    excluded_count = truth.excluded_image_count + int(np.count_nonzero(~is_scored))
    truth = replace(truth.select_images(is_scored), excluded_image_count=excluded_count)
    return truth, predictions.select_images(is_scored)


def find_size_conflicts(first_sizes: FloatArray, second_sizes: FloatArray) -> BoolArray:
    """Return, per row, whether `first_sizes` and `second_sizes` are both known and differ by more than 1 pixel."""
    return np.asarray(((first_sizes > 0) & (second_sizes > 0) & (np.abs(first_sizes - second_sizes) > 1)).any(axis=1))


def make_size_conflict_error(conflict_count: int, image_name: str, sizes: str, file: object = "") -> InputError:
    """Return the error for `conflict_count` images in `file`, with `image_name` and its `sizes` as the example."""
    message = _(
        "The sets differ on the size of {images}: {name} is {sizes}.",
        format_count(conflict_count, "image"),
        image_name,
        sizes,
    )
    remedy = _(
        "If the boxes are on resized images, give --pred-units WxH. If only the stated sizes are wrong, give "
        "--pred-units pixels. To leave images out, list the others for --image-set."
    )
    return InputError(FindingCode.SIZE_CONFLICT, message, remedy, file)


def describe_size(annotation_set: AnnotationSet, size: FloatArray) -> Message:
    """Return `size` as WxH, with the file name of `annotation_set`."""
    return _("{width:g}x{height:g} in {file}", size[0], size[1], annotation_set.source.name)


def list_image_names(images: ImageCatalog, is_chosen: BoolArray) -> list[str]:
    """Return the display names of `images` where `is_chosen`."""
    return [images.display_names[index] for index in np.flatnonzero(is_chosen).tolist()]


def _check_sizes(truth: AnnotationSet, predictions: AnnotationSet, indices: IntArray, options: InputOptions) -> None:
    if truth.images.sizes is None or predictions.images.sizes is None or options.pred_units is not None:
        return
    joined = indices[indices >= 0]
    truth_sizes, predicted_sizes = truth.images.sizes[joined], predictions.images.sizes[indices >= 0]
    if len(conflicts := np.flatnonzero(find_size_conflicts(truth_sizes, predicted_sizes))):
        first = conflicts[0]
        sizes = describe_size(predictions, predicted_sizes[first]) + ", " + describe_size(truth, truth_sizes[first])
        raise make_size_conflict_error(
            len(conflicts), truth.images.display_names[joined[first]], sizes, predictions.source.path
        )


def _record_stem_join(truth: AnnotationSet, predictions: AnnotationSet, indices: IntArray) -> AnnotationSet:
    if predictions.images.names is not None or not truth.images.ids:
        return predictions
    if (indices == np.maximum(match_ids(truth.images.ids, predictions.images.ids or ()), -1)).all():
        return predictions
    message = _("The image ids are read as file stems, since the truth has no such ids.")
    return predictions.add_inference(Inference("image_ids", "stems", message, "--image-ids")).add_finding(
        FindingCode.STEM_IDS, "info", message
    )


def _apply_unknown_policy(
    truth: AnnotationSet, predictions: AnnotationSet, indices: IntArray, has_rows: BoolArray, options: InputOptions
) -> tuple[AnnotationSet, AnnotationSet, IntArray]:
    """Handle the predicted images that the truth lacks. Return the sets, and the image indices that result."""
    is_unknown = indices < 0
    policy = "skip" if options.image_set is not None else options.unknown_policy
    if policy == "empty" and len(unknown := np.flatnonzero(is_unknown)):
        indices = indices.copy()
        indices[unknown] = len(truth.images) + np.arange(len(unknown))
        names = [predictions.images.identifiers[index] for index in unknown.tolist()]
        message = _("Scored as holding no object: {images} that the truth lacks.", format_count(len(unknown), "image"))
        truth = replace(truth, images=truth.images.append_images(names))
        return truth, predictions.add_finding(FindingCode.EXTRA_IMAGES, "info", message), indices
    if not (is_unknown := is_unknown & has_rows).any():
        return truth, predictions, indices
    if policy is None or (indices < 0).all():
        raise _make_unknown_image_error(truth, predictions, is_unknown, has_common_images=bool((indices >= 0).any()))
    count = format_count(is_unknown.sum(), "image")
    if options.image_set is None:
        predictions = predictions.add_finding(
            FindingCode.EXTRA_IMAGES, "warning", _("Left out: {images} that the truth lacks.", count)
        )
    else:
        predictions = predictions.add_finding(
            FindingCode.EXTRA_IMAGES, "info", _("Left out: {images} that the image set lacks.", count)
        )
    return truth, predictions.take(~is_unknown[predictions.image]), indices


def _make_unknown_image_error(
    truth: AnnotationSet, predictions: AnnotationSet, is_unknown: BoolArray, *, has_common_images: bool
) -> InputError:
    truth_identifiers = (
        truth.images.ids if predictions.images.names is None and truth.images.ids else truth.images.display_names
    )
    message = _(
        "The truth lacks {images}: {examples}. It has {known}.",
        format_count(is_unknown.sum(), "image"),
        format_examples(list_image_names(predictions.images, is_unknown)),
        format_examples(truth_identifiers, 3),
    )
    remedy = (
        _("If they hold no object, give --unknown-images empty. If they are not labelled, give --unknown-images skip.")
        if has_common_images
        else _("The sets have no image in common. Check that they belong together, and name their images alike.")
    )
    if not has_common_images:
        remedy += propose_renaming(truth.images, predictions.images)
    for image_ids in ("from-0", "from-1") if is_numbered(predictions.images) else ():
        if match_images(truth.images, apply_image_ids(truth.images, predictions.images, image_ids)).min() >= 0:
            remedy += _(" If the ids are positions among the truth's images, give --image-ids {value}.", image_ids)
            break
    if has_common_images and truth.boxes is None:
        remedy = _("Label them, or give --unknown-images skip.")
    location = locate_image(predictions, int(is_unknown.argmax()))
    return InputError(FindingCode.UNKNOWN_IMAGE, message, remedy, predictions.source.path, location)


def _find_split(predictions: AnnotationSet, is_named: BoolArray) -> str | None:
    """Return the smallest split that holds every named image. Raise if the predictions cover only some splits."""
    splits = {name: mask for name, mask in predictions.images.splits.items() if mask.any() and not mask.all()}
    if not splits or not is_named.any() or is_named.all():
        return None
    if containing_splits := [name for name, mask in splits.items() if mask[is_named].all()]:
        return min(containing_splits, key=lambda name: np.count_nonzero(splits[name]))
    coverage = {name: is_named[mask].mean() for name, mask in splits.items()}
    most_covered, least_covered = max(coverage, key=coverage.__getitem__), min(coverage, key=coverage.__getitem__)
    if coverage[most_covered] >= 0.5 and (
        coverage[least_covered] <= 0.1 or np.count_nonzero(is_named & ~splits[most_covered]) == 1
    ):
        message = _(
            "The predictions cover the split {fullest}, and little or none of {emptiest}.",
            format_value(most_covered),
            format_value(least_covered),
        )
        remedy = _(
            "Give {split}, or --missing-images empty to score the whole truth.",
            format_option("--image-set", most_covered),
        )
        raise InputError(FindingCode.MISSING_IMAGES, message, remedy, predictions.source.path)
    return None


def _record_split(predictions: AnnotationSet, split: str, is_scored: BoolArray) -> AnnotationSet:
    message = _(
        "Every prediction lies in the split {name}, so it alone is scored: {count:,} of {images}.",
        format_value(split),
        is_scored.sum(),
        format_count(len(is_scored), "image"),
    )
    remedy = _("To score the whole truth, give --missing-images empty.")
    predictions = predictions.add_inference(Inference("split", split, message, "--image-set"))
    return predictions.add_finding(FindingCode.UNPREDICTED_SPLIT, "info", message, remedy)


def _infer_missing_policy(
    truth: AnnotationSet,
    predictions: AnnotationSet,
    is_missing: BoolArray,
    listing: ImageListing,
    options: InputOptions,
    is_classifier: bool,
) -> ImagePolicy:
    """Return what it means that `predictions` lacks these images, or raise if the two meanings count differently."""
    if not is_classifier and (predictions.score is not None or listing == "objects_only"):
        return "empty"
    if not is_classifier and listing == "complete" and not options.requires_explicit_coverage:
        return "skip"
    chosen = set(map(casefold_name, options.classes))
    is_chosen = np.array([*(not chosen or casefold_name(name) in chosen for name in truth.classes.display_names), True])
    object_count = np.count_nonzero(is_missing[truth.image] & ~truth.ignored & is_chosen[truth.label])
    if not object_count and predictions.boxes is not None:
        return "empty"
    template = (
        _("This names {count:,} of the truth's {images}. It lacks {examples}.")
        if truth.boxes is None
        else _("This names {count:,} of the truth's {images}. It lacks {examples}, with {objects} in all.")
    )
    message = template.format(
        count=len(is_missing) - is_missing.sum(),
        images=format_count(len(is_missing), "image"),
        examples=format_examples(list_image_names(truth.images, is_missing)),
        objects=format_count(object_count, "object"),
    )
    split = predictions.inferences.get("split")
    remedy = _(
        "If nothing was found in those, give {empty}. If they were not examined, give --missing-images skip.",
        "--missing-images empty" + (" " + format_option("--image-set", split.value) if split else ""),
    )
    raise InputError(FindingCode.MISSING_IMAGES, message, remedy, predictions.source.path)


def _report_missing_images(
    predictions: AnnotationSet, is_missing: BoolArray, is_scored: BoolArray, policy: ImagePolicy, options: InputOptions
) -> AnnotationSet:
    names = list_image_names(predictions.images, is_missing)
    if policy == "skip":
        message = _(
            "Left out: {images} of the truth that this set lacks: {examples}.",
            format_count(len(names), "image"),
            format_examples(names),
        )
        remedy = _("If nothing was found in them, recall is too high: give --missing-images empty.")
        predictions = predictions.add_finding(FindingCode.ABSENT_IMAGES, "warning", message, remedy)
    elif len(predictions):
        message = _(
            "There are no predictions for {count:,} of {images}: {examples}.",
            len(names),
            format_count(is_scored.sum(), "image"),
            format_examples(names),
        )
        is_doubtful = options.missing_policy is None and 2 * len(names) >= is_scored.sum()
        remedy = _("If the model did not see them, list the images that it saw for --image-set.")
        predictions = predictions.add_finding(
            FindingCode.UNPREDICTED_IMAGES, "warning" if is_doubtful else "info", message, remedy
        )
    if options.missing_policy is not None:
        return predictions
    template = (
        _("The set lists its own images, so {images} that it lacks {images:is|are} not scored.")
        if policy == "skip"
        else _("Nothing was predicted in the {images} that the set does not name.")
    )
    evidence = template.format(format_count(len(names), "image"))
    return predictions.add_inference(Inference("missing_images", policy, evidence, "--missing-images"))
