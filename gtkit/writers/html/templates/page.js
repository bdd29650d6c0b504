// Shared functions, sheet navigation and scroll hints. Report text enters the DOM only as text nodes.
const { messages, blocks, cases } = JSON.parse(document.getElementById("data").textContent);
const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];
const formatCount = (count) => count.toLocaleString("en").replaceAll(",", messages.thousands);
const formatMessage = (key, values) => messages[key].replace(/\{(\w+)\}/g, (_, name) => values[name]);
const normalizeText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const splitSearchTerms = (text) => normalizeText(text).split(/\s+/).filter(Boolean);

function updateElement(element, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const createHtml = (tag, attributes = {}, ...children) => updateElement(document.createElement(tag), attributes, children);
const createSvg = (tag, attributes = {}, ...children) =>
  updateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function showSheet() {
  const [links, sections] = [queryAll("nav a"), queryAll("section")];
  const currentLink = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const [index, link] of links.entries()) {
    link.ariaCurrent = link === currentLink ? "page" : null;
    sections[index].classList.toggle("current", link === currentLink);
  }
  scrollTo(0, 0);
  currentLink.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// A roving tabindex makes the buttons in `container` one tab stop. The caller's arrow keys move the focus among them.
function setUpRovingFocus(container) {
  container.addEventListener("focusin", ({ target }) => {
    if (!target.matches("button")) return;
    container.querySelector("button[tabindex='0']").tabIndex = -1;
    target.tabIndex = 0;
  });
}

function setUpScrollHint(scroller) {
  const hint = createHtml("span", { class: "scroll-hint", hidden: "" }, messages.scroll);
  scroller.previousElementSibling.append(hint);
  function updateHint() {
    const overflow = scroller.scrollWidth - scroller.clientWidth;
    hint.hidden = overflow <= 1;
    scroller.classList.toggle("overflows-right", overflow - scroller.scrollLeft > 1);
  }
  scroller.onscroll = updateHint;
  const observer = new ResizeObserver(() => requestAnimationFrame(updateHint));
  for (const element of [scroller, scroller.firstElementChild]) observer.observe(element);
}

for (const control of queryAll(".control, .skip")) control.hidden = false;
document.querySelector(".skip").onclick = () => document.querySelector("main").focus();
// If the URL's fragment named an element, the browser would drop the focus whenever Back closes a dialog.
for (const section of queryAll("section")) section.removeAttribute("id");
addEventListener("hashchange", showSheet);
showSheet();
queryAll(".scroll").forEach(setUpScrollHint);

