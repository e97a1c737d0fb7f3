// The page of several contrasts.
const { contrasts, table: spec } = await unpack("data");
const columns = new Map(spec.columns);
const names = columns.get(spec.shown[0].name);
const selects = [...document.querySelectorAll("#filters select")];
for (const contrast of contrasts) {
  for (const kind of ["log2fc", "q_value", "called", "flag"]) contrast[kind] = columns.get(`${kind}[${contrast.name}]`);
}
let scatter, chosen;
let kept = null;

const estimate = ({ title, log2fc, q_value, decimals }, row) =>
  `${title} ${formatted(log2fc[row], decimals)}, q-value ${formatted(q_value[row], "small")}`;

function filter() {
  const tests = contrasts.map(({ called, log2fc, flag }, i) => ({
    called: (row) => called[row],
    up: (row) => called[row] && log2fc[row] > 0,
    down: (row) => called[row] && log2fc[row] < 0,
    flagged: (row) => called[row] && flag[row],
    not: (row) => !called[row],
  })[selects[i].value]).filter(Boolean);
  return (row) => tests.every((test) => test(row));
}

function showGene(row, { scroll }) {
  chosen = row;
  scatter?.mark(row);
  $("#gene h3").textContent = row === undefined ? `No ${spec.noun} matches` : names[row];
  $("#gene-about").textContent = table.about(row);
  $("#gene ul").replaceChildren(...(row === undefined ? [] : contrasts).map((contrast) => {
    const { name, link, called, flag } = contrast;
    const outcome = Number.isNaN(contrast.q_value[row]) ? "not tested" : `${called[row] ? "called" : "not called"}; ${estimate(contrast, row)}`;
    const title = link ? element("a", { href: table.link(link, row) }, name) : element("b", {}, name);
    return element("li", {}, title, `: ${outcome}${flag?.[row] ? `; ${flag[row]}, so the size is a guess` : ""}.`);
  }));
  if (scroll) $("#gene").scrollIntoView({ block: "nearest" });
}

async function drawScatter() {
  const [a, b] = ["#across", "#up"].map((selector) => contrasts[$(selector).selectedIndex]);
  const tested = range(names.length).filter((row) => !Number.isNaN(a.log2fc[row] + b.log2fc[row]));
  const kinds = [["Neither", GREY, "o"], [`Only ${a.label}`, "#0072B2", "s"], [`Only ${b.label}`, "#009E73", "^"], ["Both", "#D55E00", "D"]];
  const layers = kinds.map(([label, colour, marker], code) => {
    const items = tested.filter((row) => a.called[row] + 2 * b.called[row] === code);
    return { kind: "cloud", x: a.log2fc, y: b.log2fc, items, look: { colour, marker, label: `${label} (${whole(items.length)})` } };
  });
  const limits = span([...a.log2fc, ...b.log2fc]);
  const diagonal = { kind: "line", x: limits, y: limits, look: { colour: GREY, marker: "o", dashed: true } };
  const rules = ["x", "y"].map((axis) => ({ axis, at: 0, look: { colour: GREY } }));
  const describe = (row) => [names[row], ...[a, b].map((contrast) => `${contrast.label}: ${estimate(contrast, row)}`)].join("\n");
  const chart = { layers: [diagonal, ...layers], rules, xlabel: `${a.title}: ${a.label}`, ylabel: `${b.title}: ${b.label}`, xlim: limits, ylim: limits, height: 380 };
  scatter = await drawChart($("#scatter"), chart, { describe, name: (row) => names[row], choose: table.choose });
  scatter.keep(kept);
  scatter.mark(chosen);
}

const table = await geneTable(spec, {
  filter,
  isCalled: (row) => columns.get("called_in")[row] > 0,
  onchoose: showGene,
  onfilter(mask) {
    kept = mask;
    scatter?.keep(mask);
  },
});
for (const line of document.querySelectorAll("#patterns [data-members]")) {
  choosable(line, () => {
    selects.forEach((select, i) => (select.value = line.dataset.members[i] === "1" ? "called" : "not"));
    table.update();
    $("#list").scrollIntoView({ block: "nearest" });
  });
}
$("#across").onchange = $("#up").onchange = drawScatter;
table.restore();
await drawScatter();
document.body.dataset.drawn = performance.now();
