// A matrix whose cells open their cases.
const DIRECTION_BY_KEY = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const cellDialog = document.getElementById("cell-dialog");

function setUpMatrix(block) {
  const idsByCell = blocks[block.dataset.matrix];
  const table = block.querySelector("table");
  const [[titleRow, axisRow], rows] = [table.tHead.rows, table.tBodies[0].rows];
  const getPosition = (button) => [button.closest("tr").sectionRowIndex, button.parentNode.cellIndex];
  const buttons = [...rows].flatMap((row, rowIndex) =>
    queryAll("button", row).map((button) => [button, [rowIndex, button.parentNode.cellIndex]]));
  if (!buttons.length) return;
  buttons[0][0].tabIndex = 0;
  setUpRovingFocus(table);

  table.onkeydown = (event) => {
    if (!(event.key in DIRECTION_BY_KEY)) return;
    event.preventDefault();
    const [[rowStep, columnStep], [row, column]] = [DIRECTION_BY_KEY[event.key], getPosition(event.target)];
    // Skip empty cells. If the row or column has no other button, move to the nearest one in that direction.
    const computeDistance = ([targetRow, targetColumn]) => {
      const forward = (targetRow - row) * rowStep + (targetColumn - column) * columnStep;
      const lateral = Math.abs((targetRow - row) * columnStep + (targetColumn - column) * rowStep);
      return forward <= 0 ? Infinity : rowStep ? forward * 1e4 + lateral : lateral * 1e4 + forward;
    };
    const candidates = buttons.map(([button, position]) => [computeDistance(position), button]);
    candidates.reduce((nearest, candidate) => (candidate[0] < nearest[0] ? candidate : nearest), [Infinity, event.target])[1].focus();
  };
  table.onclick = ({ target }) => {
    const button = target.closest("td")?.querySelector("button");
    if (!button) return;
    const [row, column] = getPosition(button);
    cellDialog.querySelector("h2").textContent = formatMessage("cell", {
      row_title: axisRow.cells[0].textContent,
      row: rows[row].cells[0].textContent,
      column_title: titleRow.cells[1].textContent,
      column: axisRow.cells[column].textContent,
    });
    cellDialog.querySelector("header p").textContent = titleRow.cells[0].textContent;
    renderGallery(cellDialog.querySelector(".gallery"), { ids: idsByCell[`${row},${column - 1}`] ?? [], total: Number(button.value) });
    openDialog(cellDialog);
  };
}

queryAll("[data-matrix]").forEach(setUpMatrix);

