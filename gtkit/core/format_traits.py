"""The properties of a file format. Code outside a format's module reads these, and never its name."""

from dataclasses import dataclass
from typing import Literal

from gtkit.core.types import Protocol

ImageListing = Literal["complete", "per_file", "objects_only"]


@dataclass(frozen=True)
class FormatTraits:
    """The properties of one format that later stages depend on."""

    name: str
    """As reports show it."""
    image_listing: ImageListing = "complete"
    """What it means that a set with an explicit image catalog lacks an image.

    "complete": the file lists its images, so the set was not made on any other.
    "per_file": there is a file per image, which some tools write for an empty image and others do not.
    "objects_only": an empty image is not listed.
    """
    default_protocol: Protocol = "coco"
    has_fixed_box_format: bool = False
    """The format defines what each of a box's four numbers is, so no option changes that."""
    has_guessed_box_format: bool = False
    """Nothing in the file names the box format or the units, so the reader has inferred them."""
    has_continuous_pixels: bool = False
    """The format defines its pixel convention, so `--pixels` does not apply."""
    holds_results: bool = False
    """The format holds nothing but a model's output."""
    has_result_areas: bool = False
    """As in pycocotools, a result's area is that of its box, or else of its mask. It is never ground truth."""
    annotator_field: str | None = None
    """The field by which `agree` splits a single set without `--by`."""
    has_difficult_flag: bool = False
    """A set with no difficult object states that there is none."""
    has_label_coverage: bool = False
    """Each image lists the classes that were verified in it, as LVIS's rules need."""
    has_class_list_file: bool = False
    """Class names come from a file beside the labels, which takes precedence over `--names`."""
    omits_empty_label_files: bool = False
    """By the format's own convention, an image file with no label file is empty."""
    placeholder_class: str | None = None
    """The name that the reader gave to objects, as the file names no class. It stands for another set's only class."""
    image_sequence: Literal["named", "unnamed"] | None = None
    """For an in-memory list of images, whether they have ids or names. Without those, lists are joined by index."""
    ignore_region_class: str | None = None
    """The class whose ignored rows are regions in which predictions of every class are ignored."""
