// Draws a case over its image, and the dialog that shows one case at a time. Coordinates are in image pixels.
const CASE_STEP_BY_KEY = { ArrowLeft: -1, ArrowRight: 1 };
const caseDialog = document.getElementById("case-dialog");

function getCase(id) {
  const [sourceId, imageId, kind, className, heading, detail, closeUp, overlays, cropId] = cases.records[id];
  const crop = cases.crops[cropId];
  const [[imageName, size, overview, error], { texts }] = [cases.images[imageId], cases];
  const note = error === null || overview || crop ? "" : texts[error] || messages.image_omitted;
  const lines = [texts[detail], texts[imageName], note].filter(Boolean);
  const source = cases.sources[sourceId];
  return { source, kind: texts[kind], className: texts[className], heading: texts[heading], lines, size, overview, crop, closeUp, overlays };
}

// Returns the left, top, width and height that contain the image and the overlays.
function computeWholeViewport({ size, overlays, closeUp }) {
  const [low, high] = [[0, 0], [...(size ?? [closeUp[0] + closeUp[2], closeUp[1] + closeUp[3]])]];
  for (const [, ...coordinates] of overlays) {
    coordinates.forEach((value, index) => {
      low[index % 2] = Math.min(low[index % 2], value);
      high[index % 2] = Math.max(high[index % 2], value);
    });
  }
  const margin = Math.max(high[0] - low[0], high[1] - low[1]) * 0.01;
  return [low[0] - margin, low[1] - margin, high[0] - low[0] + 2 * margin, high[1] - low[1] + 2 * margin];
}

// Whether "Whole image" changes the view of `item`. A label of a whole image has no overlay, and so no close-up.
const hasCloseUp = ({ size, overlays }) => Boolean(size) && overlays.length > 0;

const createImage = (jpeg, [x, y, width, height]) =>
  createSvg("image", { href: `data:image/jpeg;base64,${jpeg}`, x, y, width, height, preserveAspectRatio: "none" });

// Returns the SVG element of `item`, or "" if it has neither an image nor an overlay.
function drawCase(item, isWhole) {
  const { source, heading, size, overview, crop, closeUp, overlays } = item;
  if (!overview && !crop && !overlays.length) return "";
  const layers = [];
  if (size) layers.push(overview ? createImage(overview, [0, 0, ...size]) : createSvg("rect", { width: size[0], height: size[1] }));
  if (crop && !(isWhole && overview)) layers.push(createImage(crop[1], crop[0]));
  for (const [legendIndex, ...points] of overlays) {
    const [, color, dashes] = source.legend[legendIndex];
    for (const [stroke, width] of [["#fff", 4.5], [color, 2.5]]) {
      layers.push(createSvg("polyline", { points, stroke, "stroke-width": width, "stroke-dasharray": dashes }));
    }
  }
  const viewBox = (isWhole ? computeWholeViewport(item) : closeUp).join(" ");
  return createSvg("svg", { class: size ? "view" : "view unbounded", viewBox, role: "img", "aria-label": heading }, ...layers);
}

// Returns the legend of the overlays of `items`, which have one source.
function createLegend(items) {
  const usedIndices = new Set(items.flatMap(({ overlays }) => overlays.map(([legendIndex]) => legendIndex)));
  const entries = (items[0]?.source.legend ?? []).filter((_, legendIndex) => usedIndices.has(legendIndex));
  return createHtml("ul", { class: "legend" }, ...entries.map(([label, stroke, dashes]) => {
    const swatch = createSvg("svg", { viewBox: "0 0 40 10" }, createSvg("path", { d: "M0 5H40", stroke, "stroke-dasharray": dashes }));
    return createHtml("li", {}, swatch, cases.texts[label]);
  }));
}

// Opens the case at `position` in `ids`. `listFields` maps a position to the column titles and values of its table row.
function openCase(ids, position, { isWhole = getCase(ids[position]).source.is_whole, listFields = () => [] }) {
  const [checkbox, [previousButton, nextButton]] = [caseDialog.querySelector("input"), queryAll(".pagination button", caseDialog)];

  function renderCase() {
    const item = getCase(ids[position]);
    const fields = listFields(position).filter(([, value]) => value);
    const lines = item.lines.filter((line) => !fields.some(([, value]) => value === line));
    const rows = fields.map(([title, value]) => createHtml("tr", {}, createHtml("th", { scope: "row" }, title), createHtml("td", {}, value)));
    const details = [createLegend([item]), ...lines.map((line) => createHtml("p", {}, line)), createHtml("table", {}, createHtml("tbody", {}, ...rows))];
    checkbox.parentNode.hidden = !hasCloseUp(item);
    caseDialog.querySelector("h2").textContent = item.heading;
    caseDialog.querySelector(".case").replaceChildren(drawCase(item, checkbox.checked), createHtml("div", {}, ...details));
    caseDialog.querySelector("[role=status]").textContent =
      formatMessage("position", { index: formatCount(position + 1), count: formatCount(ids.length) });
  }

  function moveBy(step) {
    position = (position + step + ids.length) % ids.length;
    renderCase();
  }

  checkbox.checked = isWhole;
  checkbox.oninput = renderCase;
  previousButton.onclick = () => moveBy(-1);
  nextButton.onclick = () => moveBy(1);
  previousButton.disabled = nextButton.disabled = ids.length < 2;
  caseDialog.onkeydown = ({ key, altKey, metaKey }) => {
    if (key in CASE_STEP_BY_KEY && !altKey && !metaKey) moveBy(CASE_STEP_BY_KEY[key]);
  };
  renderCase();
  openDialog(caseDialog);
}

