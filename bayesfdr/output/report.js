// The gene table: search, sort and pages. Cells are only ever set as text.
(async () => {
  const PAGE = 25;
  const [table, search, onlyCalled, count, previous, next] =
    ["table", "search", "called", "count", "previous", "next"].map((id) => document.getElementById(id));
  const bytes = Uint8Array.from(atob(table.dataset.columns), (character) => character.charCodeAt(0));
  const columns = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();

  const status = columns.at(-1).values;
  const isCalled = (row) => status[row].startsWith("called");
  const texts = columns.filter((column) => column.kind === "text");
  const searchable = status.map((_, row) => texts.map((column) => column.values[row]).join("\n").toLowerCase());
  const collator = new Intl.Collator("en", { numeric: true });
  const formats = {
    number: (value) => value.toFixed(2),
    small: (value) => (value < 0.001 ? value.toExponential(1) : value.toPrecision(2)),
  };
  let order = [...status.keys()];
  let shown = order;
  let start = 0;

  function draw() {
    const body = table.tBodies[0];
    body.replaceChildren();
    for (const row of shown.slice(start, start + PAGE)) {
      const line = body.insertRow();
      line.classList.toggle("called", isCalled(row));
      for (const { kind, values } of columns) {
        const cell = line.insertCell();
        cell.className = kind;
        cell.textContent = values[row] === null ? "" : (formats[kind] ?? String)(values[row]);
        if (kind === "text") cell.title = cell.textContent;
      }
    }
    const [first, last, all] =
      [start + 1, Math.min(start + PAGE, shown.length), shown.length].map((n) => n.toLocaleString("en"));
    count.textContent = shown.length ? `${first}–${last} of ${all}` : "No gene matches";
    previous.disabled = start === 0;
    next.disabled = start + PAGE >= shown.length;
  }

  function filter() {
    const wanted = search.value.trim().toLowerCase();
    shown = order.filter((row) => searchable[row].includes(wanted) && (!onlyCalled.checked || isCalled(row)));
    start = 0;
    draw();
  }

  function sort(header, { kind, values }) {
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of header.parentNode.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const compare = kind in formats ? (a, b) => a - b : collator.compare;
    const isEmpty = (row) => values[row] === null || values[row] === "";
    order = [...status.keys()].sort((a, b) =>
      isEmpty(a) || isEmpty(b) ? isEmpty(a) - isEmpty(b) : sign * compare(values[a], values[b]));
    filter();
  }

  for (const column of columns) {
    const header = table.tHead.rows[0].appendChild(document.createElement("th"));
    const button = header.appendChild(document.createElement("button"));
    header.className = column.kind;
    header.scope = "col";
    button.textContent = column.title;
    button.onclick = () => sort(header, column);
  }
  search.oninput = onlyCalled.onchange = filter;
  previous.onclick = () => { start -= PAGE; draw(); };
  next.onclick = () => { start += PAGE; draw(); };
  filter();
})();
