"""Print the seconds that one more resample of two sets takes. Usage: run_bootstrap.py gtkit|hotcoco GT PRED"""

import json
import sys
import time

name, gt, pred = sys.argv[1:]
if name == "gtkit":
    import gtkit

    truth, predictions, sizes = gtkit.load(gt), gtkit.load(pred), (100, 100, 600)

    def run_bootstrap(count):
        gtkit.compare(truth, predictions, predictions, resamples=count)
else:
    import hotcoco

    truth, sizes = hotcoco.COCO(gt), (2, 2, 22)
    runs = [hotcoco.COCOeval(truth, truth.load_res(pred), "bbox") for _ in range(2)]
    for run in runs:
        run.evaluate()

    def run_bootstrap(count):
        hotcoco.compare(*runs, n_bootstrap=count)


seconds = []
for size in sizes:
    start = time.perf_counter()
    run_bootstrap(size)
    seconds.append(time.perf_counter() - start)
print(json.dumps({"s": (seconds[2] - seconds[1]) / (sizes[2] - sizes[1])}))
