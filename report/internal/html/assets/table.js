// Sorting tables: numbers greatest first, names in natural order, and what is
// unknown last either way.
const collator = new Intl.Collator("en", { numeric: true });

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0], byName = heading.classList.contains("l");
  const before = heading.getAttribute("aria-sort"), ascending = before ? before === "descending" : byName;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const rows = [...body.rows].map(row => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: byName ? cell.textContent : cell.dataset.v };
  });
  const order = byName ? collator.compare : (a, b) => a - b;
  rows.sort(({ key: a }, { key: b }) => a === undefined || b === undefined ? (a === undefined) - (b === undefined) : ascending ? order(a, b) : order(b, a));
  body.replaceChildren();
  body.append(...rows.map(({ row }) => row));
}

for (const heading of all("thead th")) {
  const text = heading.textContent;
  heading.replaceChildren();
  draw(heading, "button", { type: "button" }, text).addEventListener("click", () => sortBy(heading));
}
