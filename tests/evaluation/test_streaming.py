"""A table of windows gives the same report whether it is read in chunks or at once."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score
from support.builders import assert_input_error
from support.window_tables import (
    CLASSES,
    TRUTH,
    WINDOWS,
    assign_random_labels,
    count_aggregated_negatives,
    generate_windows,
    serialize_result,
)

import gtkit
from gtkit.evaluation.streaming import accumulator, sampling
from gtkit.formats.tabular import byte_ranges, parquet


def replace_cells(frame, rows, **values):
    """Return `frame` with the column `values` set in `rows`."""
    frame = frame.astype(dict.fromkeys(values, object))
    frame.loc[rows, list(values)] = list(values.values())
    return frame


def repeat_per_class(frame):
    return pd.concat([frame.assign(label=name, score=np.roll(frame.score, n)) for n, name in enumerate(CLASSES)])


CAT_OPTIONS = {"classes": "cat"}
CASES = {
    "scores": (WINDOWS, CAT_OPTIONS),
    "sorted": (WINDOWS.sort_values("image"), CAT_OPTIONS | {"unsure": 0.3, "by": "folder"}),
    "distinct scores": (generate_windows(2500).assign(score=np.random.default_rng(2).beta(1, 5, 2500)), CAT_OPTIONS),
    "class IoU": (assign_random_labels(WINDOWS, *CLASSES), {"class_iou": {"cat": 0.3}, "size_range": "a=0:3600"}),
    "rule": (WINDOWS, CAT_OPTIONS | {"score": "best-f1"}),
    "margins": (WINDOWS.assign(score=WINDOWS.score * 8 - 4), CAT_OPTIONS | {"score": 0}),
    "verdicts": (WINDOWS.assign(verdict=np.where(WINDOWS.score > 0.5, "yes", "no")).drop(columns="score"), CAT_OPTIONS),
    "verdicts and scores": (WINDOWS.assign(verdict=(WINDOWS.score > 0.3).astype(int)), CAT_OPTIONS),
    "scores as answers": (WINDOWS.rename(columns={"score": "prediction"}), CAT_OPTIONS),
    "classes": (assign_random_labels(WINDOWS, *CLASSES, "background"), {"class_score": {"dog": 0.2}}),
    "a rule per class": (assign_random_labels(WINDOWS, *CLASSES), {"score": "recall>=0.2", "per_class": True}),
    "labels alone": (assign_random_labels(WINDOWS, *CLASSES, *["background"] * 9).drop(columns="score"), {}),
    "labels that are a threshold": (
        WINDOWS.assign(label=np.where(WINDOWS.score > 0.4, "cat", "background")),
        CAT_OPTIONS,
    ),
    "labels that nearly are": (
        replace_cells(
            WINDOWS.assign(label=np.where(WINDOWS.score > 0.4, "cat", "background")), [500], label="", score=0.45
        ),
        CAT_OPTIONS,
    ),
    "a late class": (replace_cells(assign_random_labels(WINDOWS, "yes", "no"), [880], label="cat"), CAT_OPTIONS),
    "a row per class": (repeat_per_class(generate_windows(300)), {}),
    "nearly a row per class": (
        replace_cells(repeat_per_class(generate_windows(300)).reset_index(drop=True), [450], x=7.5),
        {},
    ),
    "odd boxes": (replace_cells(replace_cells(WINDOWS, range(3, 900, 9), w=0), range(5, 900, 20), h=-4), CAT_OPTIONS),
    "other images": (replace_cells(WINDOWS, range(600, 700), image="9.jpg"), CAT_OPTIONS | {"common_images": True}),
    "an empty image": (replace_cells(WINDOWS, [1, 700], x=None, y=None, w=None, h=None, score=None), CAT_OPTIONS),
    "a total": (replace_cells(WINDOWS, [899], image="Total"), CAT_OPTIONS),
    "inclusive": (WINDOWS, CAT_OPTIONS | {"pixels": "inclusive"}),
}


@pytest.fixture
def set_chunk_size(monkeypatch):
    """Return a function that sets the chunk size, with a small sample so that most rows are aggregated."""

    def set_chunk_size(byte_count, max_cached_rows=0):
        monkeypatch.setattr(byte_ranges, "CHUNK_BYTES", byte_count)
        monkeypatch.setattr(parquet, "CHUNK_ROWS", byte_count // 30)
        monkeypatch.setattr(sampling, "SAMPLE_SIZE", 60)
        monkeypatch.setattr(sampling, "DETAILED_IMAGE_COUNT", 3)
        monkeypatch.setattr(sampling, "_MAX_CACHED_ROWS", max_cached_rows)
        monkeypatch.setattr(accumulator, "MAX_RETAINED_NEGATIVES", 5)

    return set_chunk_size


@pytest.mark.parametrize("case", CASES)
def test_chunked_report_equals_unchunked_report(write_file, set_chunk_size, case):
    frame, options = CASES[case]
    files = write_file(TRUTH), write_file(frame.to_csv(index=False))
    expected = serialize_result(gtkit.windows(*files, **options))
    for size, max_cached_rows in ((3_000, 0), (11_000, 10_000)):
        set_chunk_size(size, max_cached_rows)
        result = gtkit.windows(*files, **options)
        assert count_aggregated_negatives(result) > 300
        assert serialize_result(result) == expected


def test_parquet_is_chunked_by_row_groups(write_file, set_chunk_size, tmp_path):
    truth, file = write_file(TRUTH), tmp_path / "scan.parquet"
    assign_random_labels(WINDOWS, *CLASSES).astype({"score": "float32"}).to_parquet(file, row_group_size=70)
    expected = serialize_result(gtkit.windows(truth, file))
    set_chunk_size(6_000)
    result = gtkit.windows(truth, file)
    assert count_aggregated_negatives(result) > 300
    assert serialize_result(result) == expected


def test_metrics_match_scikit_learn_in_any_row_order(write_file, set_chunk_size):
    cats = [a["bbox"] + [TRUTH["images"][a["image_id"] - 1]["file_name"]] for a in TRUTH["annotations"][::3]]
    truth = write_file(pd.DataFrame(cats, columns=[*"xywh", "image"]).to_csv(index=False))
    frame = WINDOWS[WINDOWS.image.isin([cat[4] for cat in cats])]

    def covers_object(window, x, y, w, h, image):
        overlap_width = max(min(x + w, window.x + window.w) - max(x, window.x), 0)
        intersection = overlap_width * max(min(y + h, window.y + window.h) - max(y, window.y), 0)
        return image == window.image and 2 * intersection >= w * h + window.w * window.h - intersection

    is_positive = np.array([any(covers_object(window, *cat) for cat in cats) for window in frame.itertuples()])
    set_chunk_size(3_000)
    first, second = (gtkit.windows(truth, write_file(f.to_csv(index=False))) for f in (frame, frame[::-1]))
    assert count_aggregated_negatives(first) > 300
    assert first.counts["tn"] == np.sum(~is_positive & (frame.score < 0.5))
    assert first.metrics["roc_auc"] == pytest.approx(roc_auc_score(is_positive, frame.score), abs=1e-12)
    assert first.metrics["ap"] == pytest.approx(average_precision_score(is_positive, frame.score), abs=1e-12)
    assert (first.metrics, first.calibration_error) == (second.metrics, second.calibration_error)


CHUNKABLE_DIALECTS = {
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "a title and blank lines": lambda text: "My scan\n\n" + text.replace("0.11\n", "0.11\n\n") + "\n\n",
    "no last line end": str.rstrip,
    "decimal commas": lambda text: text.replace(",", ";").replace(";0.", ";0,").replace(";1.0", ";1"),
    "quotes": lambda text: pd.read_csv(io.StringIO(text)).to_csv(index=False, quoting=1),
}
UNCHUNKABLE_DIALECTS = {
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("0.11\n", "0.11\r"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "a percentage": lambda text: text.replace(",0.11\n", ",11%\n"),
    "a cell of two lines": lambda text: pd.read_csv(io.StringIO(text)).assign(note="a\nb").to_csv(index=False),
}


@pytest.mark.parametrize("dialect", CHUNKABLE_DIALECTS | UNCHUNKABLE_DIALECTS)
def test_csv_dialect_does_not_change_results(write_file, set_chunk_size, dialect):
    truth, text = write_file(TRUTH), WINDOWS.to_csv(index=False)
    expected = gtkit.windows(truth, write_file(text), **CAT_OPTIONS)
    set_chunk_size(3_000)
    result = gtkit.windows(truth, write_file((CHUNKABLE_DIALECTS | UNCHUNKABLE_DIALECTS)[dialect](text)), **CAT_OPTIONS)
    assert (result.counts, result.metrics) == (expected.counts, expected.metrics)
    assert bool(count_aggregated_negatives(result)) == (dialect in CHUNKABLE_DIALECTS)


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (WINDOWS, {"nms": 0.3}),
        (WINDOWS.assign(camera=np.arange(len(WINDOWS)) % 2), {"by": "camera"}),
        (
            WINDOWS.assign(x=WINDOWS.x / 640, w=WINDOWS.w / 640, y=WINDOWS.y / 480, h=WINDOWS.h / 480),
            {"pred_units": "fractions"},
        ),
    ],
)
def test_options_that_need_every_window_give_same_report(write_file, set_chunk_size, frame, options):
    files = write_file(TRUTH), write_file(frame.to_csv(index=False))
    expected = serialize_result(gtkit.windows(*files, **CAT_OPTIONS, **options))
    set_chunk_size(3_000)
    assert serialize_result(gtkit.windows(*files, **CAT_OPTIONS, **options)) == expected


@pytest.mark.parametrize(
    ("frame", "code", "phrase"),
    [
        (replace_cells(WINDOWS, [700, 800], x="left"), "bad-number", "line 702"),
        (replace_cells(WINDOWS, [700, 800], score=None), "bad-number", "line 702"),
        (replace_cells(WINDOWS, [700], w=1e12), "bad-number", "line 702"),
        (replace_cells(WINDOWS, [700], image="9.jpg"), "unknown-image", "line 702"),
        (replace_cells(WINDOWS, [700], image=""), "bad-cell", "line 702"),
        (replace_cells(WINDOWS, [700], score=-3), "score-needed", "line 702"),
        (replace_cells(WINDOWS, [700], score="1,2"), "ragged-row", "line 702"),
        (replace_cells(WINDOWS, range(400), w=-5), "wrong-layout", "400 of 900"),
    ],
)
def test_error_in_later_chunk_reports_its_location(write_file, set_chunk_size, monkeypatch, frame, code, phrase):
    set_chunk_size(3_000)
    monkeypatch.setattr(sampling, "SAMPLE_SIZE", 300)
    with assert_input_error(code, phrase):
        gtkit.windows(write_file(TRUTH), write_file(frame.to_csv(index=False).replace('"', "")), **CAT_OPTIONS)


def test_compare_gives_same_report_in_chunks(write_file, set_chunk_size):
    files = [
        write_file(TRUTH),
        *(
            write_file(assign_random_labels(generate_windows(seed=seed), *CLASSES).to_csv(index=False))
            for seed in (1, 2)
        ),
    ]
    expected = gtkit.compare(*files, kind="windows", resamples=100).to_dict()
    set_chunk_size(3_000)
    assert gtkit.compare(*files, kind="windows", resamples=100).to_dict() == expected


def test_rejected_window_uses_under_16_bytes(write_file, set_chunk_size):
    rejected = WINDOWS[(WINDOWS.y > 100) & (WINDOWS.score < 0.5)].to_csv(index=False, header=False)
    truth, peaks = write_file(TRUTH), []
    set_chunk_size(100_000)
    for repeat_count in (1, 100, 400):
        file = write_file(WINDOWS.to_csv(index=False) + rejected * repeat_count)
        tracemalloc.start()
        gtkit.windows(truth, file, **CAT_OPTIONS).to_dict()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 16 * 300 * rejected.count("\n")
