// The table of genes: DataTables sorts and pages it, and this filters, copies, saves and prints it.
// It also knows which gene is chosen, and keeps that and the filters in the address.
const [MOST_PRINTED, CALLS_PRINTED] = [1000, 200];

async function loadDataTable() {
  const library = (await import(scriptAt(libraries.datatables))).jQuery.fn.dataTable;
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
  const blanksLast = (sign) => (a, b) => (isBlank(a) || isBlank(b) ? isBlank(a) - isBlank(b) : sign * compare(a, b));
  library.type("cell", { order: { asc: blanksLast(1), desc: blanksLast(-1) } });
  return library;
}

// `filter` reads the form and gives a test of a row. `isCalled` marks the rows that an unfiltered print keeps.
// `onchoose` is told of the chosen row, which is undefined if nothing matches, and whether the table lists it.
async function geneTable(spec, { filter, isCalled, onfilter, onchoose }) {
  const { noun, nouns, inputRows } = spec;
  const genes = (count) => counted(count, noun, nouns);
  const columns = new Map(spec.columns);
  const ids = columns.get("gene");
  const size = ids.length;
  const [form, box, search] = [$("#filters"), $("#search"), searcher(spec.searched.map((name) => columns.get(name)))];
  const names = columns.get(spec.shown[0].name);
  let kept = new Uint8Array(size).fill(1);
  const controls = [box, ...form.querySelectorAll("input, select")];
  let chosen, listed, following;

  const DataTable = await loadDataTable();
  const table = new DataTable("#table", {
    data: range(size).map((row) => [row]),
    columns: spec.shown.map(({ name, style, marked, flagged }) => ({
      type: "cell",
      className: style === "text" ? "text" : "",
      searchable: false,
      data: ([row], use) => (use === "display" ? "" : columns.get(name)[row]),
      createdCell(cell, _, [row]) {
        const text = formatted(columns.get(name)[row], style);
        cell.textContent = name === "gene" ? text : cut(text, 80);
        if (text.length > 20) Object.assign(cell, { title: text }).classList.add("long");
        if (marked) cell.classList.toggle("marked", columns.get(marked)[row] === 1);
        if (flagged && columns.get(flagged)[row]) Object.assign(cell, { title: "Not measured: one group has nothing" }).classList.add("flagged");
      },
    })),
    createdRow: (line, [row]) => choosable(line, () => choose(row)).classList.toggle("called", isCalled(row)),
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

  // Apply the search and the filters. Gives the row that the search names, if it is a whole name.
  function apply() {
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
    const hint = `The filters hide ${genes(hidden.length)} that your search found: ${some(hidden)}`;
    say("#hidden-matches", hidden.length ? hint : "", "#hidden-matches span");
    $("#count").textContent = count === size ? genes(size) : `${whole(count)} of ${genes(size)} match`;
    $("#copied").textContent = "";
    table.draw();
    onfilter(count === size ? null : kept);
    return kept[only] ? only : undefined;
  }

  // Once the typing stops, the choice moves to a row that is listed.
  function update() {
    const named = apply();
    clearTimeout(following);
    following = setTimeout(() => {
      const row = named ?? (kept[chosen] ? chosen : matching()[0]);
      if (row !== chosen || !listed) choose(row, { scroll: false });
      else remember();
    }, 150);
  }

  // Mark a row and turn to its page.
  function choose(row, { scroll = true, keep = true } = {}) {
    clearTimeout(following);
    const at = matching().indexOf(row);
    const focused = $("#table tbody").contains(document.activeElement);
    [chosen, listed] = [row, at >= 0];
    if (listed) table.page(Math.floor(at / table.page.len()));
    table.draw("page");
    if (focused && listed) table.row(row).node()?.focus({ preventScroll: true });
    if (keep) remember();
    return onchoose(row, { listed, scroll });
  }

  // A row's part of an address, the same on every page of one matrix. A repeated id also needs its row there.
  function place(row) {
    if (row === undefined) return [];
    return [["gene", ids[row]], ...(ids.indexOf(ids[row]) === ids.lastIndexOf(ids[row]) ? [] : [["row", inputRows[row] + 1]])];
  }

  const remember = () => address.write([...place(chosen), ...controls.filter(({ value }) => value).map(({ name, value }) => [name, value])]);

  function restore() {
    const given = address.read() ?? new URLSearchParams();
    for (const control of controls) {
      control.value = given.get(control.name) ?? "";
      if (control.selectedIndex < 0) control.value = "";
    }
    const [id, line] = [given.get("gene"), given.get("row")];
    const row = id === null ? -1 : ids.findIndex((each, row) => each === id && (!line || inputRows[row] + 1 === +line));
    if (row < 0 && id) box.value = id;
    const named = apply();
    return choose(row < 0 ? named ?? matching()[0] : row, { scroll: id !== null, keep: false });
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

  const copyRows = (text) => copy(text, $("#copied"), `Copied ${genes(table.page.info().recordsDisplay)}.`);
  $("#copy").onclick = () => copyRows(asText());
  $("#copy-names").onclick = () => copyRows(matching().map((row) => cell(names[row])).join("\n"));
  $("#download").onclick = () => {
    const href = URL.createObjectURL(new Blob([asText()], { type: "text/tab-separated-values" }));
    element("a", { href, download: `${nouns}.tsv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };

  // Paper holds what matches or, if nothing was asked for, the calls. It says which, and whether that is all.
  addEventListener("beforeprint", () => {
    const { page, length, recordsDisplay: count } = table.page.info();
    const asked = controls.filter((control) => control.value.trim() && control.validity.valid);
    const said = asked.map((control) =>
      `${$("span", control.closest("label")).textContent}: ${cut(control.selectedOptions?.[0].text ?? control.value, 200)}`);
    const calls = range(size).filter(isCalled).length;
    const printed = Math.min(count, asked.length ? MOST_PRINTED : Math.max(Math.min(calls, CALLS_PRINTED), length));
    const callsPrinted = matching().slice(0, printed).filter(isCalled).length;
    const among = asked.length || !calls ? "" : `, with ${callsPrinted === calls ? "all" : `${whole(callsPrinted)} of`} the ${whole(calls)} called`;
    const which = `${genes(count)}${asked.length ? ` that match (${said.join("; ")})` : ""}`;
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
  addEventListener("hashchange", () => (address.read() ? restore() : remember()));

  // The page calls `restore` once, to start from its address.
  return {
    update, choose, restore,
    link: (page, row) => `${page}#${new URLSearchParams(place(row))}`,
    about: (row) => [...new Set(spec.searched.map((name) => columns.get(name)[row]))].filter((text) => text && text !== names[row]).join(" · "),
  };
}
