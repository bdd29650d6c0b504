// The threshold slider and its text field. A typed value is rounded up to a step, as in the workbook.
function setUpSlider(block) {
  const { texts, rows, steps, editable_index: editableIndex } = blocks[block.dataset.slider];
  const [textInput, slider] = queryAll("input", block);
  const [cells, status, stepTexts] = [queryAll(".value", block), block.querySelector("[role=status]"), texts[editableIndex]];
  const lines = queryAll("polyline", block.closest("section")).filter((line) => line.dataset.sweep === block.dataset.sweep);
  const markers = lines.map((line) => line.parentNode.appendChild(createSvg("circle", { class: "slider-marker" })));

  function renderStep() {
    const step = slider.valueAsNumber;
    cells.forEach((cell, metricIndex) => (cell.textContent = texts[metricIndex][step]));
    slider.ariaValueText = stepTexts[step];
    lines.forEach((line, lineIndex) => {
      const point = line.points[rows[step] - line.dataset.firstRow];
      updateElement(markers[lineIndex], point ? { cx: point.x, cy: point.y, r: 5 } : { r: 0 });
    });
  }

  function applySlider() {
    [textInput.value, textInput.ariaInvalid, status.textContent] = [stepTexts[slider.valueAsNumber], null, ""];
    renderStep();
  }

  function applyTypedValue() {
    const value = textInput.value.trim() ? Number(textInput.value.replace(",", ".")) : NaN;
    const step = steps.findIndex((threshold) => threshold >= value);
    textInput.ariaInvalid = step < 0;
    if (step < 0) {
      status.textContent = formatMessage("out_of_range", { threshold: stepTexts.at(-1) });
      return;
    }
    status.textContent = steps[step] === value ? "" : formatMessage("rounded_up", { threshold: stepTexts[step] });
    slider.value = step;
    renderStep();
  }

  slider.oninput = applySlider;
  textInput.oninput = applyTypedValue;
  block.querySelector("button").onclick = () => {
    slider.value = slider.defaultValue;
    applySlider();
  };
  applySlider();
}

queryAll("[data-slider]").forEach(setUpSlider);

