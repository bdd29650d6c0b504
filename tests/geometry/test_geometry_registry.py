"""The geometry registry: its entries, its lazy imports, and dispatch to a geometry defined outside the package."""

import subprocess
import sys
from dataclasses import replace
from typing import get_args

import numpy as np
from support.builders import STREET, A, B, build_coco

import gtkit
from gtkit.core.types import Geometry
from gtkit.geometry.areas import compute_shape_areas
from gtkit.geometry.pairs import Pairs
from gtkit.geometry.registry import GEOMETRIES, GeometrySpec, find_overlapping_pairs, prepare_geometry


class PointBackend:
    """A similarity that decreases with the distance between top-left corners, and is positive for disjoint boxes."""

    def prepare_shapes(self, annotations):
        shapes = np.zeros(len(annotations), [("box", float, 4)])
        shapes["box"] = annotations.xywh
        return replace(annotations, shapes=shapes)

    def find_pairs(self, truth, predictions, min_iou, *, same_class, among=None):
        offsets = predictions.shapes["box"][:, None, :2] - truth.shapes["box"][:, :2]
        similarity = 1 / (1 + np.linalg.norm(offsets, axis=2))
        indices = np.nonzero(similarity >= min_iou)
        return Pairs(*indices, similarity[indices])

    def compute_areas(self, annotations):
        return np.ones(len(annotations))


def test_registry_covers_geometry_option():
    assert tuple(GEOMETRIES) == get_args(Geometry)


def test_registered_geometry_defines_pairs_and_areas(write_file, monkeypatch):
    monkeypatch.setitem(GEOMETRIES, "point", GeometrySpec(PointBackend))
    truth, predictions = (prepare_geometry(gtkit.load(write_file(build_coco(box))), "point") for box in (A, B))
    assert len(find_overlapping_pairs(truth, predictions, 0.001, same_class=True)) == 1
    assert compute_shape_areas(truth).tolist() == [1]


def test_box_evaluation_imports_no_shape_library():
    script = "import sys, gtkit; gtkit.evaluate(*sys.argv[1:]).coco; print(*sys.modules)"
    command = [sys.executable, "-c", script, STREET / "truth.json", STREET / "detections.json"]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "gtkit.geometry.boxes" in modules
    assert not {"shapely", "pycocotools"} & set(modules)
