"""Run one COCO evaluator on two files; print its 12 statistics and seconds as JSON.

usage: run_evaluator.py gtkit|pycocotools|faster_coco_eval|hotcoco|ultrafast_pycocotools|vernier GT PRED [bbox|segm]
"""

import contextlib
import importlib
import json
import os
import sys
import time
from pathlib import Path


def main(peer: str, gt: str, pred: str, iou_type: str = "bbox") -> None:
    if peer == "gtkit":
        from gtkit import evaluate, load

        start = time.perf_counter()
        truth, predictions = load(gt), load(pred)
        load_end = time.perf_counter()
        metrics = evaluate(truth, predictions, geometry="box" if iou_type == "bbox" else "mask").coco
        stats = [-1 if value is None else value for value in metrics.values()]
    elif peer == "vernier":
        from vernier.instance import Bbox, CocoDataset, Evaluator, Segm

        start = time.perf_counter()
        truth, predictions = CocoDataset.from_json(Path(gt).read_bytes()), Path(pred).read_bytes()
        load_end = time.perf_counter()  # vernier parses the predictions inside evaluate()
        evaluator = Evaluator(iou=Bbox() if iou_type == "bbox" else Segm(), parity_mode="strict")
        stats = evaluator.evaluate(truth, predictions, num_threads=os.cpu_count()).stats
    else:
        if peer == "pycocotools":
            from pycocotools.coco import COCO
            from pycocotools.cocoeval import COCOeval
        else:
            module = importlib.import_module(peer)
            COCO, COCOeval = module.COCO, getattr(module, "COCOeval_faster", None) or module.COCOeval
        start = time.perf_counter()
        with contextlib.redirect_stdout(sys.stderr):
            truth = COCO(gt)
            predictions = truth.loadRes(pred)
            load_end = time.perf_counter()
            run = COCOeval(truth, predictions, iou_type)
            run.evaluate()
            run.accumulate()
            run.summarize()
        stats = run.stats
    end = time.perf_counter()
    print(
        json.dumps({"load_s": load_end - start, "evaluate_s": end - load_end, "stats": [float(s) for s in stats[:12]]})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
