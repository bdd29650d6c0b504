"""The metrics of an evaluation, keyed as those of a baseline are."""

from collections.abc import Mapping

import numpy as np

from gtkit.evaluation.base import BaseEvaluation
from gtkit.evaluation.baseline import MetricKey
from gtkit.evaluation.requirements import get_metric_values
from gtkit.metrics.expression import compute_nanmean


def collect_metrics(evaluation: BaseEvaluation) -> dict[MetricKey, float]:
    """Return every metric of `evaluation` that --require can test. A count is an int, and NaN is undefined."""
    view = evaluation.class_view
    groups, class_groups = list(evaluation.iterate_metric_groups()), list(view.iterate_class_metric_groups())
    if recalls := evaluation.compute_strict_recalls():
        groups.append({"recall_with_unreached": recalls[0], "macro.recall_with_unreached": compute_nanmean(recalls[1])})
        class_groups.append({"recall_with_unreached": recalls[1]})
    metrics: dict[MetricKey, float] = {}
    for key, value in (item for group in groups for item in group.items()):
        metrics.setdefault((None, key), get_metric_values(value).item())
    names = view.truth.classes.display_names
    for key, value in (item for group in class_groups for item in group.items()):
        for name, class_value in zip(
            names, np.broadcast_to(get_metric_values(value), len(names)).tolist(), strict=True
        ):
            metrics.setdefault((name, key), class_value)
    return metrics


def count_cases(metrics: Mapping[MetricKey, float]) -> int:
    """Return the number of windows or images behind a classifier's `metrics`. A wrong class is an FP and an FN."""
    total = sum(metrics.get((None, key), 0) for key in ("tp", "fp", "fn", "tn", "ignored"))
    return int(total - metrics.get((None, "wrong_class"), 0))
