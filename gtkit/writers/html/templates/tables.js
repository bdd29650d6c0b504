// Sorting, filtering and pagination. Only one page of rows is in the DOM, so a long table does not slow the browser.
const PAGE_SIZE = {{ page_size }};
const ROW_STEP_BY_KEY = { ArrowUp: -1, ArrowDown: 1 };

function createCell({ codes, texts, css_class: cssClass, css_class_by_code: cssClassByCode }, row) {
  return createHtml("td", { class: cssClassByCode?.[codes[row]] ?? cssClass }, texts[codes[row]]);
}

function setUpTable(block) {
  const { columns, case_ids: caseIds } = blocks[block.dataset.table];
  const body = block.querySelector("tbody");
  const allRows = [...columns[0].codes.keys()];
  const [searchInput, selects, headers] = [block.querySelector("input"), queryAll("select", block), queryAll("th", block)];
  const [previousButton, nextButton] = queryAll(".pagination button", block);
  let [rows, pageOffset, sortOrder] = [allRows, 0, null];

  function createSearchPredicate(term) {
    const matches = columns.map((column) =>
      (column.normalizedTexts ??= column.texts.map(normalizeText)).map((text) => text.includes(term)));
    return (row) => columns.some((column, columnIndex) => matches[columnIndex][column.codes[row]]);
  }

  function filterAndSortRows() {
    const predicates = splitSearchTerms(searchInput?.value ?? "").map(createSearchPredicate);
    for (const { value, dataset } of selects.filter((select) => select.value)) {
      predicates.push((row) => columns[dataset.column].codes[row] === Number(value));
    }
    rows = allRows.filter((row) => predicates.every((predicate) => predicate(row)));
    if (sortOrder) {
      const { codes, null_code: nullCode } = columns[sortOrder.columnIndex];
      const getSortKey = (row) => (codes[row] === nullCode ? nullCode : codes[row] * sortOrder.sign); // nulls sort last
      rows.sort((a, b) => getSortKey(a) - getSortKey(b));
    }
    renderPage(0);
  }

  function createRow(row) {
    const cells = columns.map((column) => createCell(column, row));
    if (caseIds?.[row] >= 0) cells[0].append(createHtml("button", { tabindex: -1, value: row }, ...cells[0].childNodes));
    return createHtml("tr", {}, ...cells);
  }

  function openRow(row) {
    const caseRows = rows.filter((candidate) => caseIds[candidate] >= 0);
    const listFields = (position) =>
      columns.map(({ codes, texts }, index) => [headers[index].textContent, texts[codes[caseRows[position]]]]);
    openCase(caseRows.map((caseRow) => caseIds[caseRow]), caseRows.indexOf(row), { listFields });
  }

  function setUpCaseRows() {
    setUpRovingFocus(body);
    body.onclick = ({ target }) => {
      const button = target.closest("tr")?.querySelector("button");
      if (!button || (target !== button && !getSelection().isCollapsed)) return; // a drag selects text
      button.focus({ preventScroll: true });
      openRow(Number(button.value));
    };
    body.onkeydown = (event) => {
      if (!(event.key in ROW_STEP_BY_KEY)) return;
      event.preventDefault();
      const buttons = queryAll("button", body);
      buttons[buttons.indexOf(event.target) + ROW_STEP_BY_KEY[event.key]]?.focus();
    };
    renderPage(0);
  }

  function renderPage(offset) {
    pageOffset = offset;
    const pageRows = rows.slice(pageOffset, pageOffset + PAGE_SIZE);
    body.replaceChildren(...pageRows.map(createRow));
    body.querySelector("button")?.setAttribute("tabindex", 0);
    block.querySelector(".scroll").scrollTop = 0;
    if (searchInput) updateStatus(pageRows.length);
  }

  function updateStatus(pageRowCount) {
    const [count, total] = [rows.length, allRows.length];
    block.querySelector("[role=status]").textContent = formatMessage(!count ? "no_rows" : count < total ? "rows_filtered" : "rows", {
      first: formatCount(pageOffset + 1),
      last: formatCount(pageOffset + pageRowCount),
      count: formatCount(count),
      total: formatCount(total),
    });
    previousButton.parentNode.hidden = count <= PAGE_SIZE;
    previousButton.disabled = pageOffset === 0;
    nextButton.disabled = pageOffset + pageRowCount >= count;
  }

  if (caseIds) setUpCaseRows();
  if (allRows.length < 2) return; // nothing to sort or filter
  headers.forEach((header, columnIndex) => {
    header.replaceChildren(createHtml("button", { title: messages.sort }, ...header.childNodes));
    header.onclick = () => {
      // Cycle through ascending, descending and the original order.
      if (sortOrder?.columnIndex !== columnIndex) sortOrder = { columnIndex, sign: 1 };
      else sortOrder = sortOrder.sign > 0 ? { columnIndex, sign: -1 } : null;
      for (const otherHeader of headers) otherHeader.ariaSort = null;
      header.ariaSort = sortOrder && (sortOrder.sign > 0 ? "ascending" : "descending");
      filterAndSortRows();
    };
  });
  if (!searchInput) return;
  for (const control of [searchInput, ...selects]) control.oninput = filterAndSortRows;
  for (const [button, otherButton, step] of [[previousButton, nextButton, -PAGE_SIZE], [nextButton, previousButton, PAGE_SIZE]]) {
    button.onclick = () => {
      renderPage(pageOffset + step);
      if (button.disabled) otherButton.focus();
    };
  }
  updateStatus(Math.min(rows.length, PAGE_SIZE));
}

queryAll("[data-table]").forEach(setUpTable);

