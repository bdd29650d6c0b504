// Each open dialog has a history entry, so that Back closes it. A click outside it does too.
const openDialogs = [];
const getHistoryDepth = () => history.state?.dialogCount ?? 0;
let isTraversing = false; // history.go is asynchronous, and an entry pushed before it completes would be lost

function synchronizeHistory() {
  if (isTraversing) return;
  for (let depth = getHistoryDepth(); depth < openDialogs.length; depth++) history.pushState({ dialogCount: depth + 1 }, "");
  isTraversing = getHistoryDepth() > openDialogs.length;
  if (isTraversing) history.go(openDialogs.length - getHistoryDepth());
}

function openDialog(dialog) {
  if (!openDialogs.includes(dialog)) openDialogs.push(dialog);
  dialog.showModal();
  dialog.scrollTop = 0;
  synchronizeHistory();
}

function isOutside(dialog, { target, clientX, clientY }) {
  const { left, top, right, bottom } = dialog.getBoundingClientRect();
  return target === dialog && (clientX < left || clientX > right || clientY < top || clientY > bottom);
}

for (const dialog of queryAll("dialog")) {
  let isPressedOutside = false; // a text selection that ends outside is not a click outside
  dialog.onpointerdown = (event) => (isPressedOutside = isOutside(dialog, event));
  dialog.onclick = (event) => {
    if (isPressedOutside && isOutside(dialog, event)) dialog.close();
  };
  dialog.querySelector(".close").onclick = () => dialog.close();
  dialog.onclose = () => {
    openDialogs.splice(0, Infinity, ...openDialogs.filter(({ open }) => open));
    synchronizeHistory();
  };
}
addEventListener("popstate", () => {
  if (!isTraversing) openDialogs.splice(getHistoryDepth()).reverse().forEach((dialog) => dialog.close());
  isTraversing = false;
  synchronizeHistory();
});
if (getHistoryDepth()) history.replaceState(null, ""); // the page was reloaded with a dialog open

