const body = document.querySelector("tbody");
const form = document.querySelector("form");
const rows = [...body.rows];
const texts = rows.map(row => [...row.cells].map(cell => cell.textContent).join(" ").toLowerCase());
const collator = new Intl.Collator(undefined, { numeric: true });

function filter() {
  const words = form.search.value.toLowerCase().split(/\s+/);
  rows.forEach((row, at) => {
    const hasVerdict = !form.verdict.value || row.dataset.verdict === form.verdict.value;
    row.hidden = !hasVerdict || !words.every(word => texts[at].includes(word));
  });
  form.shown.value = `${rows.filter(row => !row.hidden).length} of ${rows.length} shown`;
}

function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const key = cell => cell.dataset.key ?? cell.textContent;
  const keyed = rows.map(row => [key(row.cells[heading.cellIndex]), row]);
  keyed.sort((one, other) => sign * collator.compare(one[0], other[0]));
  body.replaceChildren();
  for (const [, row] of keyed) body.append(row);
}

for (const heading of document.querySelectorAll("th")) heading.addEventListener("click", () => sortBy(heading));
form.addEventListener("input", filter);
form.addEventListener("submit", event => event.preventDefault());
addEventListener("pageshow", filter);  // Coming back from a case, the browser refills the form.
form.hidden = false;
