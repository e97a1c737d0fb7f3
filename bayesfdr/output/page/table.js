// The table of genes: DataTables sorts and pages it, and this filters, copies, saves and prints it.
const [MOST_PRINTED, CALLS_PRINTED] = [1000, 200];

async function loadDataTable() {
  const source = new Blob([JSON.parse($("#datatables").textContent)], { type: "text/javascript" });
  const library = (await import(URL.createObjectURL(source))).jQuery.fn.dataTable;
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
  const blanksLast = (sign) => (a, b) => (isBlank(a) || isBlank(b) ? isBlank(a) - isBlank(b) : sign * compare(a, b));
  library.type("cell", { order: { asc: blanksLast(1), desc: blanksLast(-1) } });
  return library;
}

// `filter` reads the form and gives a test of a row. `isCalled` marks the rows that an unfiltered print keeps.
async function geneTable(spec, noun, { filter, isCalled, onfilter = () => {}, onchoose = () => {} }) {
  const columns = new Map(spec.columns);
  const size = columns.get("gene").length;
  const [form, box, search] = [$("#filters"), $("#search"), searcher(spec.searched.map((name) => columns.get(name)))];
  const names = columns.get(spec.shown[0].name);
  let kept = new Uint8Array(size).fill(1);
  let chosen;

  const DataTable = await loadDataTable();
  const table = new DataTable("#table", {
    data: range(size).map((row) => [row]),
    columns: spec.shown.map(({ name, style, marked }) => ({
      type: "cell",
      className: style === "text" ? "text" : "",
      searchable: false,
      data: ([row], use) => (use === "display" ? "" : columns.get(name)[row]),
      createdCell(cell, _, [row]) {
        cell.textContent = formatted(columns.get(name)[row], style);
        if (cell.textContent.length > 20) Object.assign(cell, { title: cell.textContent }).classList.add("long");
        if (marked) cell.classList.toggle("marked", columns.get(marked)[row] === 1);
      },
    })),
    createdRow(line, [row]) {
      Object.assign(line, { tabIndex: 0, onclick: () => onchoose(row), onkeydown: ({ key }) => key === "Enter" && onchoose(row) });
      line.classList.toggle("called", isCalled(row));
    },
    rowCallback: (line, [row]) => line.classList.toggle("chosen", row === chosen),
    order: [],
    titleRow: 0,
    autoWidth: false,
    pageLength: 15,
    lengthMenu: [15, 50, 200],
    layout: { topStart: null, topEnd: null, bottomStart: "pageLength", bottomEnd: { paging: { buttons: 5, firstLast: false } } },
    language: { zeroRecords: `No ${noun} matches.`, lengthMenu: "_MENU_ rows", paginate: { previous: "Previous", next: "Next" } },
  });
  table.search.fixed("kept", (_, [row]) => kept[row] === 1);
  const matching = () => table.rows({ search: "applied" }).indexes().toArray();

  function say(selector, text, within = selector) {
    $(selector).hidden = !text;
    $(within).textContent = text;
  }

  function update() {
    const query = box.value.trim();
    const { matches, missing = [], only } = query ? search.find(query) : {};
    const passes = filter();
    let [count, hidden] = [0, []];
    kept = new Uint8Array(size);
    for (let row = 0; row < size; row++) {
      if (matches && !matches[row]) continue;
      if (passes(row)) [kept[row], count] = [1, count + 1];
      else if (matches) hidden.push(names[row]);
    }
    const some = (all) => all.slice(0, 20).join(", ") + (all.length > 20 ? ", …" : ".");
    say("#not-found", missing.length ? `Not found (${whole(missing.length)}): ${some(missing)}` : "");
    const hint = `The filters hide ${counted(hidden.length, noun)} that your search found: ${some(hidden)}`;
    say("#hidden-matches", hidden.length ? hint : "", "#hidden-matches span");
    $("#count").textContent = count === size ? counted(size, noun) : `${whole(count)} of ${counted(size, noun)} match`;
    $("#copied").textContent = "";
    table.draw();
    onfilter(count === size ? null : kept, only);
  }

  // As in tsv.py: nothing that a spreadsheet would run, and nothing that breaks a row.
  const [formula, harmless] = [new RegExp(spec.formula, "u"), new RegExp(spec.harmless, "u")];
  function cell(value) {
    if (typeof value !== "string") return isBlank(value) ? "" : String(value);
    const text = (formula.test(value) && !harmless.test(value) ? "'" : "") + value.replaceAll("\r", "\n");
    return /["\n\t]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  }

  function asText() {
    const saved = spec.saved.map((name) => columns.get(name));
    const read = (values, row) => (values instanceof Uint8Array ? (values[row] ? "True" : "False") : cell(values[row]));
    const lines = matching().map((row) => saved.map((values) => read(values, row)).join("\t"));
    return `${[spec.saved.map(cell).join("\t"), ...lines].join("\n")}\n`;
  }

  async function copy(text) {
    try {
      await navigator.clipboard.writeText(text);
      $("#copied").textContent = `Copied ${counted(table.page.info().recordsDisplay, noun)}.`;
    } catch {
      $("#copied").textContent = "This browser does not allow copying. Download the table instead.";
    }
  }

  $("#copy").onclick = () => copy(asText());
  $("#copy-names").onclick = () => copy(matching().map((row) => cell(names[row])).join("\n"));
  $("#download").onclick = () => {
    const href = URL.createObjectURL(new Blob([asText()], { type: "text/tab-separated-values" }));
    element("a", { href, download: `${noun}s.tsv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };

  // Paper holds what matches or, if nothing was asked for, the calls. It says which, and whether that is all.
  addEventListener("beforeprint", () => {
    const { page, length, recordsDisplay: count } = table.page.info();
    const asked = [box, ...form.querySelectorAll("input, select")].filter((control) => control.value.trim());
    const said = asked.map((control) =>
      `${$("span", control.closest("label")).textContent}: ${(control.selectedOptions?.[0].text ?? control.value).slice(0, 200)}`);
    const calls = range(size).filter(isCalled).length;
    const printed = Math.min(count, asked.length ? MOST_PRINTED : Math.max(Math.min(calls, CALLS_PRINTED), length));
    const callsPrinted = matching().slice(0, printed).filter(isCalled).length;
    const among = asked.length || !calls ? "" : `, with ${callsPrinted === calls ? "all" : `${whole(callsPrinted)} of`} the ${whole(calls)} called`;
    const which = `${counted(count, noun)}${asked.length ? ` that match (${said.join("; ")})` : ""}`;
    $("#printed").textContent = printed === count
      ? `This list is complete: ${which}.`
      : `This printed list is partial: the first ${whole(printed)} of ${which}${among}. The download has them all.`;
    table.page.len(printed || 1).page(0).draw("page");
    addEventListener("afterprint", () => table.page.len(length).page(page).draw("page"), { once: true });
  });

  box.oninput = form.oninput = update;
  box.onfocus = search.prepare;
  form.onreset = () => setTimeout(update);
  form.onsubmit = (event) => event.preventDefault();
  update();

  return {
    update,
    // Mark a row and turn to its page. Gives whether the filters let it show.
    show(row) {
      const at = matching().indexOf(row);
      const focused = $("#table tbody").contains(document.activeElement);
      chosen = row;
      if (at >= 0) table.page(Math.floor(at / table.page.len()));
      table.draw("page");
      if (focused) table.row(row).node()?.focus({ preventScroll: true });
      return at >= 0;
    },
  };
}
