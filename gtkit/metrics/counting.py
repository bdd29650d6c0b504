"""The counting error per image: the number of accepted predictions minus the number of objects."""

import numpy as np

from gtkit.matching.match_table import MatchTable
from gtkit.metrics.class_metrics import ClassMetrics, divide_or_nan
from gtkit.utils.arrays import FloatArray, IntArray, sort_unique


def compute_counting_errors(table: MatchTable, labelled_cells: IntArray | None = None) -> ClassMetrics:
    """Return the `mae`, `rmse` and `bias` of `table` over its images, including those with no objects.

    True positives cancel out, so the error is FP - FN, which excludes ignored objects and the predictions on them.
    `labelled_cells` restricts the counts to the cells `image * class_count + class` that are exhaustively labelled.
    """
    entries, class_count, image_count = table.entries, len(table.truth.classes), len(table.truth.images)
    offsets = entries.image.astype(np.int64) * class_count
    cells = np.append((offsets + entries.predicted_label)[entries.fp], (offsets + entries.true_label)[entries.fn])
    signs = np.repeat([1.0, -1.0], [entries.fp.sum(), entries.fn.sum()])
    class_image_counts = np.full(class_count, image_count)
    if labelled_cells is not None:
        signs *= np.isin(cells, labelled_cells)
        class_image_counts = np.bincount(labelled_cells % class_count, minlength=class_count)
        image_count = len(sort_unique(labelled_cells // class_count))
    cells, cell_indices = np.unique(cells, return_inverse=True)
    cell_errors = np.bincount(cell_indices, signs)
    image_errors = np.bincount(cells // class_count, cell_errors)
    overall = _summarize_errors(image_errors, np.zeros(len(image_errors), np.intp), np.array([image_count]))
    return ClassMetrics(
        {key: float(values[0]) for key, values in overall.items()},
        _summarize_errors(cell_errors, cells % class_count, class_image_counts),
    )


def _summarize_errors(errors: FloatArray, groups: IntArray, image_counts: IntArray) -> dict[str, FloatArray]:
    """Average `errors` within `groups` over `image_counts` images. An image without an entry has an error of 0."""
    absolute, squared, signed = (
        divide_or_nan(np.bincount(groups, values, len(image_counts)), image_counts)
        for values in (np.abs(errors), errors**2, errors)
    )
    return {"mae": absolute, "rmse": np.sqrt(squared), "bias": signed}
