"""The reference implementation of the COCO protocol."""

import copy

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def run_pycocotools(truth, results, cap=100):
    """Return the summarized `COCOeval` of `results` against `truth`, with at most `cap` detections per image."""
    dataset = COCO()
    dataset.dataset = copy.deepcopy(truth)
    dataset.createIndex()
    evaluation = COCOeval(dataset, dataset.loadRes(copy.deepcopy(results)), "bbox")
    evaluation.params.maxDets = [1, 10, cap]
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation
