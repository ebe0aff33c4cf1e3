for (const button of document.querySelectorAll(".mlflow-tune .sortable th button")) {
  button.onclick = () => {
    const header = button.parentElement;
    const body = header.closest("table").tBodies[0];
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of header.parentElement.children) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";

    const collator = new Intl.Collator(undefined, { numeric: true });
    const keyed = [...body.rows].map((row) => {
      const cell = row.cells[header.cellIndex];
      return { row, number: parseFloat(cell.dataset.order), text: cell.textContent };
    });
    // Numbers come first in both directions, so that a failed candidate never tops the table.
    keyed.sort((a, b) =>
      isNaN(a.number) - isNaN(b.number) ||
      sign * (a.number - b.number || collator.compare(a.text, b.text)));
    body.replaceChildren();
    for (const { row } of keyed) body.append(row);
  };
}
