// A filterable grid of thumbnails, for a gallery sheet and for the cases of a matrix cell.
const THUMBNAIL_BATCH_SIZE = 48;

// Returns a dropdown of the distinct values of the property `key` of `items`. It is hidden if there is no choice.
function createCaseFilter(items, key, label) {
  const values = [...new Set(items.map((item) => item[key]))].filter(Boolean).sort(new Intl.Collator(messages.language, { numeric: true }).compare);
  const options = [new Option(formatMessage("any", { column: label }), ""), ...values.map((value) => new Option(value, value))];
  return Object.assign(createHtml("select", { "aria-label": label, name: key }, ...options), { hidden: values.length < 2 });
}

// Shows the cases `ids`, out of `total`, in `container`. The first `featured` are visible at once.
function renderGallery(container, { ids, total, featured = THUMBNAIL_BATCH_SIZE }) {
  const allItems = ids.map((id) => ({ id, ...getCase(id) }));
  const searchInput = createHtml("input", { type: "search", placeholder: messages.filter_cases, "aria-label": messages.filter_cases });
  const selects = [createCaseFilter(allItems, "kind", messages.kind), createCaseFilter(allItems, "className", messages.class)];
  const checkbox = Object.assign(createHtml("input", { type: "checkbox" }), { checked: allItems[0]?.source.is_whole });
  const toolbar = createHtml("div", { class: "control toolbar" }, searchInput, ...selects, createHtml("label", {}, checkbox, " ", messages.whole_image));
  const [status, grid] = [createHtml("p", { class: "note", role: "status" }), createHtml("div", { class: "thumbnails" })];
  const moreButton = createHtml("button", { class: "show-more" }, messages.more);
  let items = allItems;

  function createThumbnail(item, position) {
    const button = createHtml("button", {}, item.heading);
    button.onclick = () => openCase(items.map(({ id }) => id), position, { isWhole: checkbox.checked });
    const caption = createHtml("figcaption", {}, ...[button, ...item.lines].map((line) => createHtml("div", {}, line)));
    return createHtml("figure", {}, drawCase(item, checkbox.checked), caption);
  }

  function appendThumbnails(count) {
    const offset = grid.children.length;
    grid.append(...items.slice(offset, offset + count).map((item, index) => createThumbnail(item, offset + index)));
    moreButton.hidden = grid.children.length === items.length;
    status.textContent = [
      formatMessage(ids.length < total ? "listed_in_part" : "listed", { count: formatCount(total), listed: formatCount(ids.length) }),
      items.length < ids.length && formatMessage("matching", { count: formatCount(items.length) }),
      !moreButton.hidden && formatMessage("shown", { count: formatCount(grid.children.length) }),
    ].filter(Boolean).join(" ");
    return grid.children[offset];
  }

  function replaceThumbnails(count) {
    grid.replaceChildren();
    appendThumbnails(count);
  }

  function filterCases() {
    const terms = splitSearchTerms(searchInput.value);
    const getSearchText = (item) => (item.searchText ??= normalizeText([item.heading, ...item.lines].join(" ")));
    items = allItems.filter((item) =>
      selects.every(({ name, value }) => !value || item[name] === value) && terms.every((term) => getSearchText(item).includes(term)));
    replaceThumbnails(items.length < ids.length ? Math.max(featured, THUMBNAIL_BATCH_SIZE) : featured);
  }

  for (const control of [searchInput, ...selects]) control.oninput = filterCases;
  checkbox.oninput = () => replaceThumbnails(grid.children.length);
  moreButton.onclick = () => appendThumbnails(THUMBNAIL_BATCH_SIZE).querySelector("button").focus();
  searchInput.hidden = ids.length < 2;
  checkbox.parentNode.hidden = !allItems.some(hasCloseUp);
  appendThumbnails(featured);
  container.replaceChildren(toolbar, status, createLegend(allItems), grid, moreButton);
}

for (const block of queryAll("[data-gallery]")) renderGallery(block, blocks[block.dataset.gallery]);

