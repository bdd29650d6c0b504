"""The HTML page, tested in Chromium."""

import io
import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from support.builders import SAMPLES, STREET, A, B, C, build_coco, build_record

import gtkit
from gtkit.writers.html import images as html_images

CHROMIUM_ARGUMENTS = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",  # emulating a GPU costs more CPU time than software compositing
]
DEFAULT_VIEWPORT = {"width": 1280, "height": 720}
MARKUP_NAMES = [
    "<b id=injected>x</b>",
    "</script><script>document.title='run'</script>",
    '"><img id=injected src=x>',
    "<!--<script>",
    "{{ 7 * 7 }} {row} $& &amp;",
]
STREET_INPUTS = STREET / "truth.json", STREET / "detections.json"
RESULTS = {
    "evaluate": lambda **options: gtkit.evaluate(*STREET_INPUTS, **options),
    "windows": lambda **options: gtkit.windows(
        STREET / "truth.json", STREET / "windows.csv", classes="stop sign", **options
    ),
    "compare": lambda **options: gtkit.compare(*STREET_INPUTS, SAMPLES / "labellers/hasty.json", **options),
    "agree": lambda **options: gtkit.agree(*sorted((SAMPLES / "labellers").glob("*.json")), **options),
    "diff": lambda **options: gtkit.diff(SAMPLES / "versions/v1.json", SAMPLES / "versions/v2.json", **options),
    "check": lambda **options: gtkit.check(*STREET_INPUTS, **options),
}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is absent")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_ARGUMENTS)


@pytest.fixture(scope="module")
def shared_page(browser):
    """One tab for all tests, since each new one starts a window and a renderer process."""
    return browser.new_page(viewport=DEFAULT_VIEWPORT)


@pytest.fixture
def open_report(shared_page, tmp_path):
    """Return a function that opens a result's page. Fail on any external request, console message or script error."""
    page, path, errors = shared_page, tmp_path / "r.html", []
    listeners = {
        "request": lambda request: request.url.startswith((path.as_uri(), "data:")) or errors.append(request.url),
        "console": lambda message: errors.append(message.text),
        "pageerror": lambda error: errors.append(error),
    }

    def open_page(result, sheet=None, viewport=DEFAULT_VIEWPORT):
        result.save(path)
        page.set_viewport_size(viewport)
        page.emulate_media(media="screen")
        page.goto(path.as_uri())
        if sheet:
            select_sheet(page, sheet)
        return page

    for event, listener in listeners.items():
        page.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert errors == []


def select_sheet(page, sheet):
    page.locator("nav").get_by_text(sheet, exact=True).click()
    expect(page.locator("section:visible")).to_have_attribute("aria-label", sheet)


def close_dialog(page):
    page.keyboard.press("Escape")
    wait_until_closed(page)


def wait_until_closed(page):
    expect(page.locator("dialog[open]")).to_have_count(0)
    page.wait_for_function("() => !history.state")


def read_column(page, column_name):
    column_names = page.locator("section:visible .rows th").all_text_contents()
    return page.locator(
        f"section:visible .rows td:nth-child({column_names.index(column_name) + 1})"
    ).all_text_contents()


@pytest.mark.parametrize("command", RESULTS)
def test_page_has_workbook_sheets_and_fits_mobile_viewport(open_report, tmp_path, command):
    import openpyxl

    result = RESULTS[command](images=STREET / "pictures")
    workbook = openpyxl.load_workbook(result.save(tmp_path / "r.xlsx")[0], read_only=True)
    page = open_report(result, viewport={"width": 360, "height": 700})
    assert page.locator("nav a").all_text_contents() == [
        sheet.title for sheet in workbook if sheet.sheet_state == "visible"
    ]
    assert page.locator("section:visible .lead").text_content() == result.to_dict()["summary"][0]
    assert page.locator("meta[http-equiv]").get_attribute("content").startswith("default-src 'none'; img-src data:;")
    max_width_script = """sheets => Math.max(...sheets.map(sheet => {
        sheet.classList.add("current");
        return document.documentElement.scrollWidth;
    }))"""
    assert page.locator("section").evaluate_all(max_width_script) == 360


def test_markup_in_names_is_escaped(open_report, write_file):
    labels = [build_record((n, 10, n + 40, 50), category=c, image=c) for c in range(1, 6) for n in range(0, 250, 50)]
    result = gtkit.evaluate(
        write_file(build_coco(*labels, classes=MARKUP_NAMES, images=MARKUP_NAMES), "<i id=injected>.json"),
        write_file([build_record(A, 0.9, 2)]),
    )
    page = open_report(result, "Classes")
    assert read_column(page, "Class") == MARKUP_NAMES
    select_sheet(page, "Mistakes")
    page.locator("section:visible .rows th").first.click()
    assert set(read_column(page, "Image")) == set(MARKUP_NAMES)
    page.locator("section:visible tbody tr").first.click()
    assert page.locator("#case-dialog td").first.text_content() in MARKUP_NAMES
    close_dialog(page)
    select_sheet(page, "Gallery")
    assert set(page.get_by_label("Class", exact=True).last.locator("option").all_text_contents()[1:]) == set(
        MARKUP_NAMES
    )
    select_sheet(page, "Confusion")
    page.locator("section:visible .matrix").first.locator("tbody tr").nth(4).locator("button").click()
    assert MARKUP_NAMES[4] in page.locator("dialog[open] h2").text_content()
    assert page.locator("dialog figcaption div").first.text_content() == f"Miss: {MARKUP_NAMES[4]}"
    assert (page.locator("#injected").count(), page.title()) == (0, "Detection report")


def test_matrix_cell_opens_dialog_by_mouse_and_keyboard(open_report, write_file):
    truth = build_coco(A, B, C, build_record(A, category=2, image=2), classes=["cat", "dog"], images=2)
    page = open_report(
        gtkit.evaluate(write_file(truth), write_file([build_record(A, 0.9), build_record(A, 0.8, image=2)]))
    )
    page.locator("section:visible .matrix button", has_text="2").click()
    assert page.locator("dialog figcaption div:first-child").all_text_contents() == ["Miss: cat"] * 2
    assert page.locator("dialog figure rect").count() == 2  # blank frames
    page.keyboard.press("Escape")
    for key in ("ArrowLeft", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert page.locator("dialog[open] h2").text_content() == "What is really there: dog. What the model said: cat."
    captions = page.locator("dialog figcaption div").all_text_contents()
    assert (captions[0], captions[-1]) == ("Mix-up: dog taken for cat", "2.jpg")
    page.keyboard.press("Enter")
    wait_until_closed(page)


def test_dialog_loads_thumbnails_in_batches(open_report):
    result = RESULTS["windows"](images=STREET / "pictures")
    page = open_report(result)
    page.locator("section:visible .matrix button").last.click()
    assert page.locator("dialog[open] [role=status]").text_content() == f"Cases: {result.counts['tn']}. Shown: 48."
    page.get_by_role("button", name="Show more").click()
    assert page.locator("dialog figure").count() == 96
    image_width_script = (
        "async element => { const i = new Image(); i.src = element.href.baseVal; await i.decode(); return i.width }"
    )
    assert (
        page.locator("dialog image").first.evaluate(image_width_script)
        == Image.open(STREET / "pictures/street_01.png").width
    )


@pytest.mark.parametrize("command", ["evaluate", "windows"])
def test_slider_metrics_match_evaluation_at_that_threshold(open_report, command):
    page = open_report(RESULTS[command](), "Thresholds")
    block, thresholds = page.locator("[data-slider]"), []
    for key in ("Shift", "PageDown", "ArrowLeft", "Home"):
        block.get_by_role("slider").press(key)
        threshold, tp, fp, fn, *metric_texts = block.locator(".value").all_text_contents()
        run = RESULTS[command](score=float(threshold))
        assert [int(tp), int(fp), int(fn)] == [run.counts[name] for name in ("tp", "fp", "fn")]
        expected_metrics = [run.metrics[name] for name in ("accuracy", "precision", "recall", "specificity", "f1")]
        displayed_metrics = [float(text[:-1]) / 100 for text in metric_texts if text.endswith("%")]
        assert displayed_metrics == pytest.approx(
            [metric for metric in expected_metrics if metric is not None], abs=0.00051
        )
        thresholds.append(float(threshold))
    assert 0.5 == thresholds[0] > thresholds[1] > thresholds[2] > thresholds[3]
    block.locator("button").click()
    assert block.locator(".value").first.text_content() == "0.500"


def test_table_sorts_filters_and_paginates(open_report, write_file):
    names = [f"Café {index}.jpg" for index in range(1, 151)]
    false_positives = [build_record((0, 0, 5 + index, 9), 0.5 + index / 1000, image=index) for index in range(1, 151)]
    page = open_report(gtkit.evaluate(write_file(build_coco(C, images=names)), write_file(false_positives)), "Mistakes")
    sheet = page.locator("section:visible")
    assert read_column(page, "Image") == names[:49:-1]
    sheet.get_by_role("button", name="Image").press("Enter")
    assert read_column(page, "Image") == [names[0], *names[:99]]
    score = sheet.get_by_role("button", name="Score")
    for first, last in (("0.501", "0.650"), ("0.650", "0.501")):
        score.press("Space")
        assert read_column(page, "Score")[0] == first
        sheet.get_by_role("button", name="Next").click()
        assert read_column(page, "Score")[-2:] == [last, ""]
    assert sheet.get_by_role("status").text_content() == "Rows 101 to 151 of 151"
    sheet.get_by_role("searchbox").fill("CAFE 49.j")
    assert read_column(page, "Image") == ["Café 149.jpg", "Café 49.jpg"]
    sheet.get_by_label("Mistake", exact=True).select_option(label="Miss (FN)")
    assert sheet.get_by_role("status").text_content() == "No row matches."
    sheet.get_by_role("searchbox").fill("")
    assert read_column(page, "Image") == [names[0]]


def test_sheets_and_content_are_keyboard_accessible(open_report):
    page = open_report(RESULTS["evaluate"]())
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("section:visible")).to_have_attribute("aria-label", "Confusion")
    page.locator(".skip").press("Enter")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    assert page.locator("dialog[open] h2").text_content() == "What is really there: car. What the model said: car."


def test_every_sheet_shows_in_print_and_without_scripts(open_report, browser):
    printed, unscripted = open_report(RESULTS["evaluate"]()), browser.new_page(java_script_enabled=False)
    printed.emulate_media(media="print")
    unscripted.goto(printed.url)
    for page in (printed, unscripted):
        assert page.locator("section:visible").count() >= page.locator("section:not(.screen-only)").count() > 5
        assert page.locator("input:visible").count() == 0
    assert page.locator("section:visible").count() == page.locator("nav a").count()
    unscripted.close()


def test_chart_point_matches_axis_ticks(open_report, write_file):
    page = open_report(
        gtkit.evaluate(
            write_file(build_coco(A, B, C, (300, 9, 340, 49))), write_file([build_record(A, 0.9), build_record(A, 0.6)])
        )
    )
    chart = page.locator(".chart", has_text="Precision against recall").last
    ticks = chart.locator("text[x]").evaluate_all(
        "elements => elements.map(t => [t.textContent, t.x.baseVal[0].value, t.y.baseVal[0].value])"
    )
    (_, _, low), (_, left, _) = (tick for tick in ticks if tick[0] == "0%")
    (_, _, high), (_, right, _) = (tick for tick in ticks if tick[0] == "100%")
    x, y = json.loads(f"[{chart.locator('polyline').get_attribute('points').split()[-1]}]")
    assert ((x - left) / (right - left), (low - y) / (low - high)) == pytest.approx((1 / 4, 1 / 2), abs=0.03)


def test_notebook_fragment_shows_summary_without_leaking_styles(shared_page, write_file):
    result = gtkit.evaluate(write_file(build_coco(A, classes=MARKUP_NAMES[:1])), write_file([build_record(A, 0.9)]))
    fragment, page = result._repr_html_(), shared_page
    host_html = "<main><h1>a</h1><p class='note warning'>b</p><table class=matrix><thead><tr><th>c</table></main>"
    computed_styles_script = """elements => elements.map(element =>
        ['color', 'background', 'font', 'margin', 'padding'].map(name => getComputedStyle(element)[name]))"""
    styles = []
    for content in (host_html, host_html + fragment):
        page.goto(write_file(f"<!doctype html><meta charset=utf-8>{content}", "notebook.html").as_uri())
        styles.append(page.locator("body, main *").evaluate_all(computed_styles_script))
    assert styles[0] == styles[1]
    assert page.locator(".gtkit .lead").text_content() == result.to_dict()["summary"][0]
    assert page.locator(".gtkit .matrix tbody th").first.text_content() == MARKUP_NAMES[0]
    assert page.locator(".gtkit .chart polyline").count() == 1
    assert page.locator(".gtkit .tiles .value").first.text_content() == "100.0%"
    assert not re.search("<script|<button|<input", fragment)


def list_overlay_bounds(locator):
    """Return the corners of each overlay in `locator`, in image pixels."""
    rings = [json.loads(f"[{line.get_attribute('points')}]") for line in locator.locator("polyline").all()[::2]]
    return [(*ring[:2], *ring[4:6]) for ring in rings]


def test_every_row_opens_its_case_after_sorting_and_paging(open_report, write_file):
    predictions = [build_record((index, 100, index + 20, 120), 0.5 + index / 1000) for index in range(1, 151)]
    page = open_report(gtkit.evaluate(write_file(build_coco(C)), write_file(predictions)), "Mistakes")
    sheet, dialog = page.locator("section:visible"), page.locator("#case-dialog")
    sheet.get_by_role("button", name="Score").click()
    sheet.get_by_role("button", name="Next").click()
    sheet.locator("tbody tr").nth(48).locator("td").last.click()
    assert list_overlay_bounds(dialog) == [(149, 100, 169, 120)]
    for key in ("ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert (dialog.locator("h2").text_content(), list_overlay_bounds(dialog)) == ("Miss: cat", [C])
    assert dialog.get_by_role("status").text_content() == "151 of 151"
    close_dialog(page)
    for key in ("ArrowUp", "Enter"):
        page.keyboard.press(key)
    assert list_overlay_bounds(dialog) == [(148, 100, 168, 120)]


def test_back_and_outside_click_close_only_top_dialog(open_report):
    page = open_report(RESULTS["compare"](), "Confusion")
    open_dialogs = page.locator("dialog[open]")
    for close_top_dialog in (page.go_back, lambda: page.mouse.click(2, 2)):
        page.locator("section:visible .matrix button").first.click()
        page.locator("#cell-dialog figure button").first.click()
        page.locator("#case-title").click()
        expect(open_dialogs).to_have_count(2)
        close_top_dialog()
        expect(open_dialogs).to_have_attribute("id", "cell-dialog")
        close_top_dialog()
        wait_until_closed(page)
        expect(page.locator("section:visible")).to_have_attribute("aria-label", "Confusion")
    page.go_back()
    expect(page.locator("section:visible")).to_have_attribute("aria-label", "Summary")


def test_compare_matrix_cell_shows_boxes_of_that_set(open_report, write_file):
    sets = {"old": [build_record(B, 0.9)], "new": [build_record(A, 0.9), build_record(C, 0.8)]}
    result = gtkit.compare(write_file(build_coco(A)), {name: write_file(rows) for name, rows in sets.items()})
    page = open_report(result, "Confusion")
    for name, expected_box in (("old", B), ("new", C)):
        matrix = page.locator("section:visible .matrix", has=page.get_by_text(name, exact=True))
        matrix.locator("tbody tr").last.locator("button").click()
        assert page.locator("#cell-dialog header p").text_content() == name
        assert list_overlay_bounds(page.locator("#cell-dialog")) == [expected_box]
        close_dialog(page)


def test_gallery_filters_reach_cases_beyond_gallery_size(open_report, write_file):
    labels = [build_record(A, category=1 + image % 2, image=image) for image in range(1, 21)]
    truth = write_file(build_coco(*labels, classes=["cat", "dog"], images=20))
    page = open_report(gtkit.evaluate(truth, write_file([build_record(B, 0.9)]), gallery_size=3), "Gallery")
    sheet = page.locator("section:visible")
    assert sheet.get_by_role("status").text_content() == "Cases: 21. Shown: 3."
    sheet.get_by_label("Class", exact=True).select_option("cat")
    assert sheet.locator("figure").count() == 11
    sheet.get_by_label("Kind").select_option("Miss (FN)")
    assert sheet.locator("figure button").all_text_contents() == ["Miss: cat"] * 10
    sheet.get_by_role("searchbox").fill("18.JPG")
    assert sheet.locator("figcaption div").all_text_contents() == ["Miss: cat", "18.jpg"]
    for is_whole in (False, True):
        sheet.get_by_label("Whole image").set_checked(is_whole)
        assert (float(sheet.locator("svg.view").get_attribute("viewBox").split()[2]) >= 640) == is_whole


@pytest.mark.parametrize(("overview_count", "image_width"), [(2_000, 640), (0, 640), (2_000, 3_840)])
def test_overlay_aligns_with_embedded_image(
    open_report, write_file, tmp_path, monkeypatch, overview_count, image_width
):
    monkeypatch.setattr(html_images, "MAX_OVERVIEWS", overview_count)
    image, scale = Image.new("RGB", (image_width, image_width * 3 // 4), "grey"), image_width // 640
    left, top = 400 * scale, 100 * scale
    image.paste("red", (left, top, left + 80, top + 60))
    image.save(tmp_path / "1.jpg")
    truth = build_coco((left, top, left + 80, top + 60))
    truth["images"][0] |= {"width": image.width, "height": image.height}
    page = open_report(gtkit.evaluate(write_file(truth), write_file([]), images=tmp_path), "Gallery")
    view = page.locator("section:visible svg.view")
    assert view.locator("image").count() == 1 + (scale > 1)  # a coarse overview gets a crop
    pixels = np.asarray(Image.open(io.BytesIO(view.screenshot())).convert("RGB"), int)
    red_points, blue_points = (np.argwhere(sign * (pixels[..., 0] - pixels[..., 2]) > 120) for sign in (1, -1))
    assert [*red_points.min(0), *red_points.max(0)] == pytest.approx([*blue_points.min(0), *blue_points.max(0)], abs=5)


def test_image_budget_goes_to_each_cell_then_to_mistakes(write_file, tmp_path, monkeypatch):
    monkeypatch.setattr(html_images, "MAX_OVERVIEWS", 3)
    monkeypatch.setattr(html_images, "MAX_CROPS", 4)
    for index in range(1, 14):
        Image.new("RGB", (64, 48)).save(tmp_path / f"{index}.jpg")
    # Images 1 to 8 are true positives, 9 to 12 are missed cats, and 13 is a missed dog.
    labels = [build_record(A, category=1 + (image == 13), image=image) for image in range(1, 14)]
    truth = write_file(build_coco(*labels, classes=["cat", "dog"], images=13))
    predictions = write_file([label | {"score": 0.9} for label in labels[:8]])

    def list_embedded_images(gallery_size=1):
        (path,) = gtkit.evaluate(truth, predictions, images=tmp_path, gallery_size=gallery_size).save(
            tmp_path / "r.html"
        )
        cases = json.loads(re.search('id="data">(.*?)</script>', path.read_text())[1])["cases"]
        images = [(cases["images"][record[1]], len(record) > 8) for record in cases["records"]]
        return {int(cases["texts"][name][:-4]) for (name, _, overview, _), has_crop in images if overview or has_crop}

    assert list_embedded_images() == {1, 2, 9, 10, 11, 12, 13}
    assert list_embedded_images(gallery_size=0) == set()
    monkeypatch.setattr(html_images, "MAX_CROPS", 0)
    assert list_embedded_images() == {1, 9, 13}
    monkeypatch.setattr(html_images, "MAX_CROPS", 4)
    monkeypatch.setattr(html_images, "MAX_JPEG_BYTES", 100)
    assert list_embedded_images() == set()


def test_typed_threshold_updates_metrics(open_report, write_file):
    predictions = [build_record(A, 0.913), build_record(B, 0.617), build_record(C, 0.333)]
    page = open_report(gtkit.evaluate(write_file(build_coco(A, C)), write_file(predictions)), "Thresholds")
    block = page.locator("[data-slider]")
    for text, expected_counts in (("0.617", "1 1 1"), ("0,6171", "1 0 1"), ("-5", "2 1 0"), ("1", "0 0 2")):
        block.get_by_role("textbox").fill(text)
        assert block.locator(".value").all_text_contents()[1:4] == expected_counts.split()
    for text in ("high", "", "50"):
        block.get_by_role("textbox").fill(text)
        assert block.get_by_role("status").text_content() == "Type a number up to 1.0000."


def test_wide_table_shows_scroll_hint(open_report):
    page = open_report(RESULTS["evaluate"](), "Mistakes", viewport={"width": 400, "height": 700})
    hint = page.locator("section:visible .scroll-hint")
    expect(hint).to_be_visible()
    page.set_viewport_size({"width": 1800, "height": 700})
    expect(hint).to_be_hidden()


@pytest.mark.parametrize("class_count", [8, 60])
def test_print_fits_every_table_and_matrix(open_report, write_file, class_count):
    names = [f"Wheelbarrow_with_a_long_name_{index}" for index in range(class_count)]
    labels = [build_record(A, category=index + 1) for index in range(class_count)]
    result = gtkit.evaluate(write_file(build_coco(*labels, classes=names)), write_file([build_record(A, 0.9)]))
    page = open_report(result, viewport={"width": 700, "height": 700})
    page.emulate_media(media="print")
    right_edges = page.locator("table:is(.matrix, .rows)").evaluate_all("""tables => tables.map(table => {
        table.closest("section").classList.add("current");
        return table.getBoundingClientRect().right;
    })""")
    assert 500 < max(right_edges) <= 700


@pytest.mark.parametrize(
    ("command", "sheet", "column"), [("agree", "Disputes", "Decision"), ("evaluate", "Label review", "Your verdict")]
)
def test_page_points_to_workbook_for_decisions(open_report, command, sheet, column):
    page = open_report(RESULTS[command](), sheet)
    assert column not in page.locator("section:visible th").all_text_contents()
    assert "workbook" in page.locator("section:visible .callout").text_content()


def test_dashboard_marks_operating_point_and_draws_bars(open_report, write_file):
    labels = [build_record(box, category=category, image=category) for box in (A, B) for category in (1, 2)]
    predictions = [labels[0] | {"score": 0.9}, labels[1] | {"score": 0.8}, labels[3] | {"score": 0.7}]
    truth = write_file(build_coco(*labels, classes=["cat", "dog"], images=2))
    page = open_report(gtkit.evaluate(truth, write_file([*predictions, build_record(C, 0.2)])))
    summary = page.locator("section:visible")
    assert summary.locator(".tiles .value").all_text_contents()[:2] == ["100.0%", "75.0%"]
    marker = summary.locator("svg[role=img] .marker")
    ticks = summary.locator("text[x]", has_text=re.compile("^(0|100)%$"))
    left, right = (float(tick.get_attribute("x")) for tick in ticks.all()[2:])
    assert (float(marker.get_attribute("cx")) - left) / (right - left) == pytest.approx(0.75, abs=0.01)
    select_sheet(page, "Classes")
    bar_widths = page.locator("section:visible td.bar").evaluate_all(
        "cells => cells.map(cell => parseFloat(getComputedStyle(cell).getPropertyValue('--bar')))"
    )
    assert bar_widths == pytest.approx([200 / 3, 100], abs=1)  # F1 of cat and dog
    padding, bar_width = page.locator("section:visible td.bar").first.evaluate(
        "cell => ['paddingRight', 'backgroundSize'].map(name => parseFloat(getComputedStyle(cell)[name]))"
    )
    assert padding > bar_width > 0  # the bar is beside its value


def test_case_without_close_up_has_no_whole_image_checkbox(open_report, write_file):
    truth, predictions = (write_file(f"image,label\n1.jpg,cat\n2.jpg,{label}\n") for label in ("dog", "cat"))
    page = open_report(gtkit.windows(truth, predictions))
    page.locator("section:visible .matrix button").first.click()
    page.locator("#cell-dialog figure button").first.click()
    expect(page.locator("dialog[open]")).to_have_count(2)
    assert page.locator("dialog input[type=checkbox]:visible").count() == 0
