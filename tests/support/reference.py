"""Brute-force matchers on COCO records, which specify the vectorized ones. They import nothing from gtkit."""

from collections import Counter

BACKGROUND = "background"


def compute_overlap(result, label):
    (x, y, w, h), (u, v, s, t) = result["bbox"], label["bbox"]
    intersection = max(min(x + w, u + s) - max(x, u), 0) * max(min(y + h, v + t) - max(y, v), 0)
    if not intersection or result["image_id"] != label["image_id"]:
        return 0
    return intersection / (w * h if label.get("iscrowd") else w * h + s * t - intersection)


def is_ignored(label):
    return bool(label.get("iscrowd") or label.get("ignore"))


def sort_by_score(results):
    return sorted(results, key=lambda result: (-result["score"], result["image_id"]))


def find_best_match(result, labels, iou, *, prefer_last):
    candidates = [label for label in labels if compute_overlap(result, label) >= iou]
    return max(
        candidates[::-1] if prefer_last else candidates, key=lambda label: compute_overlap(result, label), default=None
    )


def match_detections(labels, results, protocol, iou):
    """Return each of `results`, by descending score, with its match in `labels` (or None) under `protocol` at `iou`."""
    matched_labels, matches = [], []
    for result in sort_by_score(results):
        group_labels = [
            x for x in labels if (x["image_id"], x["category_id"]) == (result["image_id"], result["category_id"])
        ]
        if protocol == "coco":
            available = [label for label in group_labels if label["iscrowd"] or label not in matched_labels]
            label = find_best_match(result, [x for x in available if not is_ignored(x)], iou, prefer_last=True)
            label = label or find_best_match(result, [x for x in available if is_ignored(x)], iou, prefer_last=True)
        else:
            label = find_best_match(result, [x for x in group_labels if not x["iscrowd"]], iou, prefer_last=False)
            if label is None or (label in matched_labels and not is_ignored(label)):
                label = find_best_match(result, [x for x in group_labels if x["iscrowd"]], iou, prefer_last=False)
        matched_labels.append(label)
        matches.append((result, label))
    return matches


def count_confusion_cells(labels, results, protocol, iou, score):
    """Return the counts of (true class, predicted class), and the number of ignored `results`."""
    matches = match_detections(labels, [result for result in results if result["score"] >= score], protocol, iou)
    matched_labels = [label for _, label in matches if label and not is_ignored(label)]
    cells = Counter((label["category_id"],) * 2 for label in matched_labels)
    unmatched_labels = [label for label in labels if not is_ignored(label) and label not in matched_labels]
    for result in (result for result, label in matches if label is None):
        label = find_best_match(
            result, [x for x in unmatched_labels if x["category_id"] != result["category_id"]], iou, prefer_last=True
        )
        cells[label["category_id"] if label else BACKGROUND, result["category_id"]] += 1
        unmatched_labels = [other for other in unmatched_labels if other is not label]
    cells.update((label["category_id"], BACKGROUND) for label in unmatched_labels)
    return cells, sum(label is not None and is_ignored(label) for _, label in matches)


def compute_voc_ap(labels, results, iou):
    """Return the all-point and the 11-point AP of `results` at `iou`, averaged over the classes in `labels`."""
    totals = Counter(label["category_id"] for label in labels if not is_ignored(label))
    matches = match_detections(labels, results, "voc", iou)
    areas, sampled = [], []
    for category, total in totals.items():
        is_true_positive = [
            bool(label)
            for result, label in matches
            if result["category_id"] == category and not (label and is_ignored(label))
        ]
        curve = [
            (sum(is_true_positive[:n]) / total, sum(is_true_positive[:n]) / n)
            for n in range(1, len(is_true_positive) + 1)
        ]
        areas.append(sum(interpolate_precision(curve, count / total) for count in range(1, total + 1)) / total)
        sampled.append(sum(interpolate_precision(curve, step / 10) for step in range(11)) / 11)
    return sum(areas) / len(areas), sum(sampled) / len(sampled)


def interpolate_precision(curve, min_recall):
    return max((precision for recall, precision in curve if recall >= min_recall), default=0)


def find_window_class(window, labels, iou, unsure=None):
    """Return the true class of `window` among `labels`, or None if it is ignored."""
    overlapping = [label for label in labels if not is_ignored(label) and compute_overlap(window, label) >= iou]
    if any(label["category_id"] == window["category_id"] for label in overlapping):
        return window["category_id"]
    if overlapping:
        return max(overlapping, key=lambda label: (compute_overlap(window, label), -label["category_id"]))[
            "category_id"
        ]
    return None if any(compute_overlap(window, label) >= (unsure or iou) for label in labels) else BACKGROUND


def compute_interval(outcomes):
    """Return the 95% interval of the successes among `outcomes`, which are pairs of an image and a bool."""
    totals = Counter(image for image, _ in outcomes)
    successes = Counter(image for image, success in outcomes if success)
    count, z = len(outcomes), 1.959963984540054
    p = successes.total() / count
    correlated_effect = sum(total**2 for total in totals.values()) / count
    effect = correlated_effect
    if 0 < p < 1:
        variance = sum((successes[image] - p * total) ** 2 for image, total in totals.items()) / count**2
        weight = min(len(successes), len(totals - successes), count / correlated_effect) - 1
        effect = max((weight * variance / (p * (1 - p) / count) + correlated_effect) / (weight + 1), 1)
    size = count / effect
    margin = z * (p * (1 - p) / size + z**2 / (4 * size**2)) ** 0.5
    return tuple((p + z**2 / (2 * size) + sign * margin) / (1 + z**2 / size) for sign in (-1, 1))


def find_best_assignment(labels, results, iou):
    """Return the highest (same-class match count, total overlap) of `results` and `labels`, by exhaustive search."""
    if not results:
        return 0, 0.0
    result, *remaining = results
    options = [find_best_assignment(labels, remaining, iou)]
    for label in labels:
        if label["category_id"] == result["category_id"] and compute_overlap(result, label) >= iou:
            count, total = find_best_assignment([other for other in labels if other is not label], remaining, iou)
            options.append((count + 1, total + compute_overlap(result, label)))
    return max(options)
