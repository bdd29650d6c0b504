"""Verify every Summary sentence and error reason against counts from the reference matchers."""

import random
import re
from collections import Counter, namedtuple

import pytest
from support import reference
from support.builders import A, build_coco, build_csv, build_record
from support.reference import BACKGROUND, compute_overlap, is_ignored
from support.scenes import generate_scene

import gtkit
from gtkit.commands.evaluate.report import insights

ConfusionEntry = namedtuple("ConfusionEntry", "actual predicted label prediction")
PROPORTION_PATTERN = (
    r"(?:The one|All ([\d,]+)|([\d.,]+%?) of the ([\d,]+)) (miss|false alarm|missed object)(?:e?s)? (?:is|are) "
)
REASON_BY_PHRASE = {
    "on an object of another class": "Wrong class",
    "taken for another class": "Wrong class",
    "on the right object, but with a poor box": "Poor box",
    "detected, but with a poor box": "Poor box",
    "near an object of another class": "Wrong class and poor box",
    "overlapped by a prediction of another class, with a poor box": "Wrong class and poor box",
    "on an object that was already found": "Duplicate",
    "on background, with at most 10% overlap (IoU) with any object to find": "Background",
    "overlooked altogether, with no accepted prediction that overlaps by 10% (IoU)": "Missed",
    "overlapped by a prediction that found another object or is ignored": "Near another match",
    "detected, but with a score below the threshold": "Score too low",
    "under a prediction that went to a neighbour": "Box went to a neighbour",
}


def parse_counts(*texts):
    return [int(text.replace(",", "").replace("no", "0")) for text in texts]


def assert_percent(text, count, total):
    displayed, decimals = float(text[:-1]), len(text[:-1].partition(".")[2])
    assert displayed == pytest.approx(100 * count / total, abs=0.5001 * 10**-decimals)
    assert (displayed == 0, displayed == 100) == (count == 0, count == total)


def get_size(record):
    area = record.get("area", record["bbox"][2] * record["bbox"][3])
    return "small" if area < 32**2 else "large" if area > 96**2 else "medium-sized"


class ReferenceEvaluation:
    """An evaluation computed with plain loops. The docstring of each `check_` method is its sentence's regex."""

    def __init__(self, truth, predictions, command, threshold):
        self.truth, self.predictions, self.command, self.threshold = truth, predictions, command, threshold
        self.objects = [label for label in truth["annotations"] if not is_ignored(label)]
        self.accepted = [prediction for prediction in predictions if prediction["score"] >= threshold]
        cases = self.match_detections() if command == "evaluate" else self.match_windows()
        self.cases = list(cases)
        self.tp = [case for case in self.cases if case.actual == case.predicted != BACKGROUND]
        self.fp = [case for case in self.cases if case.predicted not in (case.actual, BACKGROUND)]
        self.fn = [case for case in self.cases if case.actual not in (case.predicted, BACKGROUND)]
        self.unreached = [label for label in self.objects if not self.find_overlapping(label, predictions, 0.5)]
        self.found = [case.label for case in self.tp]
        if command == "windows":
            self.found = [label for label in self.objects if self.find_overlapping(label, self.accepted, 0.5, True)]

    @staticmethod
    def find_overlapping(record, others, min_iou, same_class=None):
        return [
            other
            for other in others
            if other["image_id"] == record["image_id"]
            and same_class in (None, other["category_id"] == record["category_id"])
            and compute_overlap(record | {"iscrowd": 0}, other | {"iscrowd": 0}) >= min_iou
        ]

    def match_detections(self):
        matches = reference.match_detections(self.truth["annotations"], self.accepted, "coco", 0.5)
        for prediction, label in matches:
            if not (label and is_ignored(label)):
                yield ConfusionEntry(
                    label["category_id"] if label else BACKGROUND, prediction["category_id"], label, prediction
                )
        matched = [label for _, label in matches]
        yield from (
            ConfusionEntry(label["category_id"], BACKGROUND, label, None)
            for label in self.objects
            if label not in matched
        )

    def match_windows(self):
        for window in self.predictions:
            labels = self.find_overlapping(window, self.objects, 0.5)
            labels.sort(key=lambda x: (x["category_id"] != window["category_id"], -compute_overlap(window, x)))
            predicted = window["category_id"] if window["score"] >= self.threshold else BACKGROUND
            yield ConfusionEntry(
                labels[0]["category_id"] if labels else BACKGROUND, predicted, (labels or [None])[0], window
            )

    def check_sentence(self, sentence, result):
        """Return the name of the check that `sentence` passes."""
        self.result = result
        for name in [name for name in dir(self) if name.startswith("check_") and name != "check_sentence"]:
            if match := re.fullmatch(getattr(self, name).__doc__.replace("<part> ", PROPORTION_PATTERN), sentence):
                getattr(self, name)(*match.groups())
                return name
        pytest.fail(f"No check matches {sentence!r}")

    def assert_proportion(self, proportion_groups, count):
        all_count, displayed, displayed_total, noun = proportion_groups
        total = {"miss": len(self.fn), "false alarm": len(self.fp)}.get(noun, len(self.objects) - len(self.found))
        assert parse_counts(all_count or displayed_total or "1") == [total]
        if displayed and displayed.endswith("%"):
            assert_percent(displayed, count, total)
        else:
            assert count == (int(displayed) if displayed else total)

    def check_headline(self, *counts):
        r"Found (\S+) of (\S+) objects(?:, with|\. Wrongly accepted) (\S+) (?:false alarm|window)s?\."
        assert parse_counts(*counts) == [len(self.found), len(self.objects), len(self.fp)]

    def check_rates(self, recall, precision):
        r"The model finds (\S+) of the labelled objects, and is right in (\S+) of its predictions\."
        assert_percent(recall, len(self.tp), len(self.objects))
        assert_percent(precision, len(self.tp), len(self.tp) + len(self.fp))

    def check_accuracy(self, correct, total, accuracy, baseline):
        r"The classifier got (\S+) of (\S+) windows right \((\S+)\)\. Always saying no would score (\S+)\."
        correct_count = sum(case.actual == case.predicted for case in self.cases)
        assert parse_counts(correct, total) == [correct_count, len(self.cases)]
        assert_percent(accuracy, correct_count, len(self.cases))
        assert_percent(baseline, sum(case.actual == BACKGROUND for case in self.cases), len(self.cases))

    def check_rule(self, threshold):
        r"A box must overlap an object by at least 50% \(IoU\)\. A score of (\S+) or more counts as yes\."
        assert float(threshold) == self.threshold

    def check_accepted_windows(self, *counts):
        r"Several windows can show one object: it accepted (\S+) of the (\S+) that show one\."
        positives = [case for case in self.cases if case.label]
        assert parse_counts(*counts) == [sum(case.predicted != BACKGROUND for case in positives), len(positives)]

    def check_misclassified_windows(self, count):
        r"It gave (\S+) of those the wrong class\."
        assert int(count) == sum(case.label is not None for case in self.fp)

    def check_unreached(self, *counts):
        r"No window reached (\S+) of the (\S+) objects\. Recall leaves those out\."
        assert parse_counts(*counts) == [len(self.unreached), len(self.objects)]

    def check_unreached_cause(self, *groups):
        r"<part> in images (that have windows, but none that overlaps enough: .*|for which the file lists no window\.)"
        scanned, has_windows = {window["image_id"] for window in self.predictions}, groups[4].startswith("that have")
        self.assert_proportion(
            groups[:4], sum((label["image_id"] in scanned) == has_windows for label in self.unreached)
        )

    def check_unfound_classes(self, count, class_count, names, *miss_counts):
        r"(\d+) of (\d+) classes (?:is|are) never found: (.*)\. That is (\S+) of the (\S+) miss(?:es)?\."
        classes = {case.actual for case in self.tp + self.fn}
        unfound = classes - {case.actual for case in self.tp}
        assert set(map(int, re.findall(r"class (\d+)", names))) == unfound
        assert parse_counts(count, class_count) == [len(unfound), len(classes)]
        assert parse_counts(*miss_counts) == [sum(case.actual in unfound for case in self.fn), len(self.fn)]

    def check_score_cutoff(self, score):
        r"No score is below (\S+): lower ones were probably cut off before evaluation, which understates AP\."
        assert 0 <= min(prediction["score"] for prediction in self.predictions) - float(score) < 0.01

    def check_best_f1(self, best_f1):
        r"Another threshold would not help much: the best F1 is (\S+)\."
        run = ReferenceEvaluation(self.truth, self.predictions, self.command, self.result.advice.threshold[0])
        assert_percent(best_f1, 2 * len(run.tp), 2 * len(run.tp) + len(run.fp) + len(run.fn))

    def assert_weak_group(self, failures, is_member, rate, rest_rate):
        intervals = []
        for text, membership in ((rate, True), (rest_rate, False)):
            cases = [case for case in self.tp + failures if is_member(case) == membership]
            outcomes = [((c.label or c.prediction)["image_id"], c.actual == c.predicted) for c in cases]
            assert_percent(text, sum(success for _, success in outcomes), len(outcomes))
            intervals.append(reference.compute_interval(outcomes))
        assert intervals[0][1] < intervals[1][0]

    def check_weak_class(self, *groups):
        r'<part> of the class "class (\d+)": (\w+) is (\S+) for it, and (\S+) for the other classes\.'
        name, rate, *rates = groups[4:]

        def is_member(case):
            return (case.actual if rate == "recall" else case.predicted) == int(name)

        failures = self.fn if rate == "recall" else self.fp
        self.assert_proportion(groups[:4], sum(map(is_member, failures)))
        self.assert_weak_group(failures, is_member, *rates)

    def check_weak_slice(self, *groups):
        r'<part> (?:where weather is "(\w+)"|(?:windows on )?(\S+) \w+): (\w+) is (\S+) for those, and (\S+) .*'
        weather, size, rate, *rates = groups[4:]

        def is_member(case):
            is_false_positive = rate == "precision" and case.actual != case.predicted
            record = case.prediction if is_false_positive else case.label
            return get_weather(record["image_id"]) == weather if weather else get_size(record) == size

        failures = self.fn if rate == "recall" else self.fp
        self.assert_proportion(groups[:4], sum(map(is_member, failures)))
        self.assert_weak_group(failures, is_member, *rates)

    def check_confused_pair(self, article, actual, predicted, count):
        r'(The|One of the) commonest mix-ups? is "class (\d+)" taken for "class (\d+)" \((\d+) times?\)\.'
        cells = Counter((case.actual, case.predicted) for case in self.fp if case.label)
        if self.command == "evaluate":
            all_cells, _ = reference.count_confusion_cells(
                self.truth["annotations"], self.predictions, "coco", 0.5, self.threshold
            )
            cells = {
                cell: cell_count
                for cell, cell_count in all_cells.items()
                if BACKGROUND not in cell and cell[0] != cell[1]
            }
        assert cells[int(actual), int(predicted)] == int(count) == max(cells.values())
        assert (article == "The") == (list(cells.values()).count(int(count)) == 1)

    def check_better_threshold(self, threshold, current_f1, best_f1, *counts):
        r"A score threshold of (\S+) would raise F1 from (\S+) to (\S+) on this data, with (\S+) \w+ and (\S+) false .*"
        best = ReferenceEvaluation(self.truth, self.predictions, self.command, float(threshold))
        assert parse_counts(*counts) == [len(best.fn), len(best.fp)]
        for text, run in ((current_f1, self), (best_f1, best)):
            assert_percent(text, 2 * len(run.tp), 2 * len(run.tp) + len(run.fp) + len(run.fn))

    def check_label_review(self, count):
        r"(\S+) confident false alarms? may be right, and the labels wrong: see the Label review sheet\."
        assert 4 * int(count) <= len(self.tp)
        assert int(count) <= sum(case.prediction["score"] >= 0.5 for case in self.fp)

    def check_with_reason(self, *groups):
        r"<part> (.*)\."
        rows = self.result.mistakes
        rows = rows[rows.mistake.str.contains("FN" if groups[3] == "miss" else "FP")]
        self.assert_proportion(groups[:4], (rows.reason == REASON_BY_PHRASE[groups[4]]).sum())

    def assert_reason(self, row):
        """Assert that the stated meaning of the reason in a `row` of the Mistakes table holds."""
        record = {
            "image_id": int(row["image"][:5]),
            "category_id": int(row["class"][6:]),
            "bbox": [row[k] for k in "xywh"],
        }
        is_miss = "FN" in row["mistake"]
        if is_miss and self.command == "windows":
            assert self.find_overlapping(record, self.objects, 0.5, True)
            return
        others, false_positives = self.accepted if is_miss else self.objects, [case.prediction for case in self.fp]
        rejected = [prediction for prediction in self.predictions if prediction["score"] < self.threshold]
        evidence = {
            "Missed": not self.find_overlapping(record, others, 0.1),
            "Background": not self.find_overlapping(record, others, 0.1 + 1e-9),
            "Poor box": any(
                compute_overlap(record, x) <= 0.5 for x in self.find_overlapping(record, others, 0.1, True)
            ),
            "Wrong class": self.find_overlapping(record, others, 0.5, False),
            "Wrong class and poor box": self.find_overlapping(record, others, 0.1, False),
            "Duplicate": self.find_overlapping(record, self.found, 0.5, True),
            "Score too low": self.find_overlapping(record, rejected, 0.5, True),
            "Box went to a neighbour": self.find_overlapping(record, self.predictions, 0.5, True),
            "Near another match": self.find_overlapping(record, others, 0.1)
            and not self.find_overlapping(record, false_positives, 0.1),
        }
        assert evidence[row["reason"]], row


def get_weather(image_id):
    return "rain" if image_id % 3 == 0 else "sun"


def generate_biased_scene(seed, command):
    """Return a truth and predictions with a weakness that depends on `seed`."""
    truth, predictions = generate_scene(seed, images=30, flood=False)
    rng = random.Random(seed)
    for image in truth["images"]:
        image["weather"] = get_weather(image["id"])
    if command == "windows":
        truth["annotations"] = [label for label in truth["annotations"] if not label["iscrowd"]]
    if seed % 6 < 4:
        copies = [{k: x[k] for k in ("image_id", "category_id", "bbox")} for x in truth["annotations"]]
        predictions = predictions[::12] + [copy | {"score": rng.uniform(0.6, 1)} for copy in copies]
    for prediction in predictions:
        is_weak = [
            get_weather(prediction["image_id"]) == "rain",
            prediction["category_id"] == 2,
            get_size(prediction) == "small",
        ]
        if seed % 6 < 3 and is_weak[seed % 6]:
            prediction["score"] /= 3
        elif seed % 6 == 3 and prediction["category_id"] == 2:
            prediction["category_id"] = 7
    if command == "windows":  # one row per window, as duplicates would make the input multi-label
        predictions = list({(p["image_id"], *p["bbox"]): p for p in predictions if p["image_id"] % 7}.values())
    return truth, predictions


@pytest.mark.parametrize("command", ["evaluate", "windows"])
def test_sentences_and_reasons_match_reference_counts(write_file, monkeypatch, command):
    monkeypatch.setattr(insights, "_MAX_INSIGHTS", 100)
    monkeypatch.setattr(insights, "_MIN_ERROR_PROPORTION", 0)
    passed_checks = set()
    for seed in range(12):
        truth, predictions = generate_biased_scene(seed, command)
        if command == "windows":
            rows = [(p["image_id"], tuple(p["bbox"]), f"class {p['category_id']}", p["score"]) for p in predictions]
            path = write_file(build_csv("image_id,x,y,w,h,label,score", *rows))
        else:
            path = write_file(predictions)
        result = getattr(gtkit, command)(write_file(truth), path, by="weather", score=0.5, missing_images="empty")
        reference_evaluation = ReferenceEvaluation(truth, predictions, command, 0.5)
        for paragraph in result.to_dict()["summary"]:
            for sentence in re.split(r" (?=It gave|No window reached)", paragraph):
                passed_checks.add(reference_evaluation.check_sentence(sentence, result))
        for row in result.mistakes.to_dict("records"):
            reference_evaluation.assert_reason(row)
    checks = {name for name in dir(ReferenceEvaluation) if name.startswith("check_")} - {"check_sentence"}
    window_checks = {"accuracy", "accepted_windows", "misclassified_windows", "unreached", "unreached_cause"}
    inapplicable = window_checks if command == "evaluate" else {"rates"}
    optional_checks = {"check_score_cutoff", "check_best_f1"}  # see test_report_insights.py
    assert checks - passed_checks - optional_checks == {f"check_{name}" for name in inapplicable}


def test_miss_with_wrong_class_and_low_iou_has_combined_reason(write_file):
    truth = build_coco(A, build_record(A, image=2, category=2), classes=["cat", "dog"], images=2)
    predictions = [
        build_record((10, 10, 29, 50), 0.9, category=2),
        build_record(A, 0.9, image=2, category=2),
    ]  # IoU 0.475, and 1
    assert set(gtkit.evaluate(write_file(truth), write_file(predictions)).mistakes.reason) == {
        "Wrong class and poor box"
    }
