// The table of gene sets. The chosen set is the value of the genes' filter, so the address keeps it.
// `draw` plots a value for each sample, and `update` applies the filters.
async function geneSets({ draw, update }) {
  const { names, columns, called, leader, scores, starts, members } = await unpack("sets");
  const [select, box, body] = [$("[name=set]"), $("#set-search"), $("#set-table tbody")];
  const cell = (name, set) => {
    const column = columns.find((column) => column.name === name);
    return column ? formatted(column.values[set], column.style) : "";
  };
  const order = range(names.length).sort((a, b) => leader[a] - leader[b] || a - b);
  const words = (text) => text.toLowerCase().replaceAll("_", " ");
  const chosen = () => select.selectedIndex - 1;
  const [STEP, MOST_PRINTED] = [12, 200];
  let [most, shown] = [STEP, undefined];

  function choose(set) {
    select.selectedIndex = set + 1;
    update();
  }

  function mark() {
    for (const line of body.rows) line.classList.toggle("chosen", +line.dataset.set === chosen());
  }

  function list() {
    const matching = order.filter((set) => words(names[set]).includes(words(box.value.trim())));
    body.replaceChildren(...matching.slice(0, most).map((set) => {
      const cells = columns.map(({ name, style }) => element("td", { className: style === "text" ? "text" : "", textContent: cell(name, set) }));
      const line = element("tr", { className: called[set] ? "called" : "" }, ...cells);
      line.classList.toggle("follower", leader[set] !== set && matching.includes(leader[set]));
      line.dataset.set = set;
      return choosable(line, () => {
        choose(set);
        $("#set").scrollIntoView({ block: "nearest" });
      });
    }));
    $("#set-count").textContent = `Showing ${whole(body.rows.length)} of ${counted(matching.length, "set")}.`;
    $("#more-sets").hidden = most >= matching.length;
    mark();
  }

  // Until a set is chosen, the panel shows the best.
  function show() {
    const set = chosen() < 0 ? shown ?? 0 : chosen();
    $("#set-filter").textContent = chosen() < 0 ? "Keep only its members below" : "Stop filtering by it";
    mark();
    if (set === shown) return;
    shown = set;
    const size = scores.length / names.length;
    $("#set h3").textContent = cell("set", set);
    $("#set-result").textContent = [called[set] ? "Called" : "Not called", `q-value ${cell("q_value", set)}`, cell("direction", set), `${cell("size", set)} members.`]
      .filter(Boolean).join("; ");
    return draw(Array.from(scores.subarray(set * size, (set + 1) * size)));
  }

  box.oninput = list;
  $("#more-sets").onclick = () => {
    const next = body.rows.length;
    most += 4 * STEP;
    list();
    body.rows[next].focus();
  };
  // Paper has no button for more, so it gets every call.
  addEventListener("beforeprint", () => {
    const before = most;
    most = Math.max(most, Math.min(order.findLastIndex((set) => called[set]) + 1, MOST_PRINTED));
    list();
    most = before;
  });
  addEventListener("afterprint", list);
  $("#set-filter").onclick = () => choose(chosen() < 0 ? shown : -1);
  list();
  return { show, rows: () => (chosen() < 0 ? undefined : new Set(members.subarray(starts[chosen()], starts[chosen() + 1]))) };
}
