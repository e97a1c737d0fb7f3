// The report of one result: the table, the plots and the chosen gene, each following the others.
const data = await unpack("data");
const { noun, charts, arrangement } = data;
const columns = new Map(data.table.columns);
const [called, status, names] = ["called", "status", data.table.shown[0].name].map((name) => columns.get(name));
const sampleNames = data.samples[0].values;
const joint = data.coefficients.length > 1;
const profiles = unpack("profiles");
const genePlots = [];
let [chosen, kept] = [0, null];

const shown = (name, row, style = data.decimals) => formatted(columns.get(name)?.[row], style);
const describeGene = (row) =>
  `${names[row]}\n${joint ? "largest " : ""}log₂ FC ${formatted(data.change[row], data.decimals)}, q-value ${shown("q_value", row, "small")}`;

function describeSample(sample) {
  const cells = data.sheet.filter(({ cells }) => cells[sample] !== sampleNames[sample]).slice(0, 8);
  return [sampleNames[sample], ...cells.map(({ name, cells }) => `${name}: ${cells[sample]}`.slice(0, 60))].join("\n");
}

function filter() {
  const { call, direction, fold, status: wanted } = Object.fromEntries(new FormData($("#filters")));
  const least = fold > 0 ? Math.abs(Math.log2(fold)) : 0;
  const size = +least.toPrecision(3);
  $("#estimate").hidden = !least;
  $("#estimate").textContent =
    `This keeps ${joint ? "a largest" : "an"} estimated log₂ FC of at least ${size} in size, and the false discovery rate does not carry over to ` +
    `that claim.${joint ? " For a list that does, test one contrast" : " For a list that does, run the analysis"} with --min-lfc ${size}.`;
  const flags = columns.get("flag");
  return (row) =>
    (!call || called[row] === +call) &&
    (!direction || data.change[row] * direction > 0) &&
    (!least || Math.abs(data.change[row]) >= least) &&
    (!wanted || (wanted === "flag" ? flags[row] !== "" : status[row] === wanted));
}

// A gene's values and estimates, by name; nothing if the page had no room for them.
async function profile(row) {
  const { cells, parts, blank } = await profiles;
  const width = parts.reduce((sum, { size }) => sum + size, 0);
  const own = Array.from(cells.subarray(row * width, (row + 1) * width));
  if (!own.length) return undefined;
  return Object.fromEntries(parts.map(({ name, size, step }) => [name, own.splice(0, size).map((cell) => (cell === blank ? NaN : cell * step))]));
}

const segments = (pieces, colour) => ({
  kind: "line",
  x: pieces.flatMap((piece) => [...piece.map(([x]) => x), NaN]),
  y: pieces.flatMap((piece) => [...piece.map(([, y]) => y), NaN]),
  look: { colour, marker: "o" },
});

function drawValues(y) {
  const { x, xticks, series, links } = arrangement;
  const means = (xticks ?? []).map(([at]) => {
    const seen = y.filter((value, sample) => Math.round(x[sample]) === at && !Number.isNaN(value));
    const mean = seen.reduce((a, b) => a + b, 0) / seen.length;
    return [[at - 0.3, mean], [at + 0.3, mean]];
  });
  const layers = [
    segments(links.map((link) => Array.from(link, (sample) => [x[sample], y[sample]])), GREY),
    ...series.map(([look, items]) => ({ kind: "points", x, y, look, items })),
    segments(means, INK),
  ];
  const describe = (sample) => `${sampleNames[sample]}: ${formatted(y[sample], "fixed")}`;
  return drawChart($("#profile"), { ...arrangement, layers, ylim: span(y), height: 250 }, { describe });
}

function drawPosterior({ log2fc = [], log2fc_low: low = [], log2fc_high: high = [], log2fc_raw: raw }) {
  const y = raw.map((_, i) => -i);
  const layers = [
    segments(low.map((end, i) => [[end, -i], [high[i], -i]]), INK),
    { kind: "points", x: log2fc, y: y.slice(0, log2fc.length), look: { colour: INK, marker: "o", label: log2fc.length && "Estimate, 95% interval" } },
    { kind: "points", x: raw, y, look: { colour: "#D55E00", marker: "x", label: "Raw" } },
  ];
  return drawChart($("#posterior"), {
    layers, xlabel: data.effect, ylabel: "", xlim: span([0, ...low, ...high, ...raw]), ylim: [0.4 - y.length, 0.6], height: 80 + 20 * y.length,
    yticks: data.coefficients.map((name, i) => [-i, name]), rules: [{ axis: "x", at: 0, look: { colour: GREY } }],
  });
}

async function chooseGene(row, { scroll = true } = {}) {
  chosen = row;
  const listed = table.show(row);
  for (const plot of genePlots) plot.mark(row);
  const found = row < data.tested ? await profile(row) : undefined;
  if (row !== chosen) return;
  const outcome = columns.get(" outcome")[row];
  const said = [row < data.tested ? `${outcome[0].toUpperCase()}${outcome.slice(1)}; q-value ${shown("q_value", row, "small")}.` : `Not tested: ${outcome}.`];
  if (shown("log2fc", row)) said.push(`log₂ FC ${shown("log2fc", row)} (95% interval ${shown("log2fc_low", row)} to ${shown("log2fc_high", row)}).`);
  if (found?.prob_up && !joint) {
    const chance = ([p]) => (p >= 1 ? "over 99%" : p <= 0 ? "under 1%" : `${Math.round(100 * p)}%`);
    said.push(`Chance of a rise: ${chance(found.prob_up)}; of a fall: ${chance(found.prob_down)}.`);
  }
  const missing = found?.values.filter(Number.isNaN).length;
  if (missing) said.push(`No value in ${counted(missing, "sample")}.`);
  if (!found && row < data.tested) said.push(`This page has room for the values of the best ${noun}s only. The rest are in normalized.tsv.`);
  if (!listed) said.push("The search or the filters keep it out of the table.");
  const about = data.table.searched.map((name) => columns.get(name)[row]).filter((text) => text && text !== names[row]);
  $("#gene h3").textContent = names[row];
  $("#gene-about").textContent = [...new Set(about)].join(" · ");
  $("#gene-result").textContent = said.join(" ");
  $("#gene-plots").hidden = !found;
  if (found) await Promise.all([drawValues(found.values), drawPosterior(found)]);
  if (scroll) $("#gene").scrollIntoView({ block: "nearest" });
}

function drawHeatmap() {
  const { values, genes, names: labels, samples, series, colours, limit } = data.heatmap;
  const [rows, width] = [genes.length, samples.length];
  const holder = $("#heatmap .plot");
  holder.style.maxWidth = `${Math.max(640, 200 + 26 * width)}px`;
  const xticks = holder.clientWidth - 130 < 11 * width ? [] : Array.from(samples, (sample, j) => [j, sampleNames[sample].slice(0, 24)]);
  const plot = frame({
    xlabel: "", ylabel: "", xlim: [-0.5, width - 0.5], ylim: [0.5 - rows, 1.7], xticks, yticks: labels.map((label, i) => [-i, label]),
    height: 50 + 14 * rows + 6 * Math.max(0, ...xticks.map(([, text]) => text.length)),
  });
  plot.xaxis.major_label_orientation = "vertical";
  plot.axis.each((axis) => axis.setv({ axis_line_color: null, major_tick_line_color: null, major_tick_out: 0 }));
  const color_mapper = new Bokeh.LinearColorMapper({ palette: Bokeh.Palettes.interp_palette(colours, 101), low: -limit, high: limit, nan_color: GREY });
  const upward = range(rows).reverse().flatMap((i) => [...values.subarray(i * width, (i + 1) * width)]);
  const image = [Bokeh.require("core/util/ndarray").ndarray(upward, { dtype: "float64", shape: [rows, width] })];
  plot.image({ image: field("image"), source: source({ image }), x: -0.5, y: 0.5 - rows, dw: width, dh: rows, color_mapper });
  for (const [look, items] of series) {
    plot.rect({ x: Array.from(items, (sample) => samples.indexOf(sample)), y: 1.2, width: 1, height: 1, color: look.colour });
  }
  legend($("#heatmap"), series.map(([look]) => ({ kind: "bars", look })));
  const scale = element("i", { className: "scale" });
  scale.style.background = `linear-gradient(to right, ${colours})`;
  $("#heatmap .legend").append(element("span", {}, `−${limit}`, scale, `+${limit} standard deviations`));
  if (values.some(Number.isNaN)) $("#heatmap .legend").append(element("span", {}, "grey: no value"));
  return mount($("#heatmap"), plot, {
    onpoint(x, y) {
      const [i, j] = [Math.round(-y), Math.round(x)];
      if (i < 0) return describeSample(samples[j]);
      return `${names[genes[i]]}\n${sampleNames[samples[j]]}: ${formatted(values[i * width + j], "fixed") || "no value"}`;
    },
    ontap: (_, y) => Math.round(-y) in genes && chooseGene(genes[Math.round(-y)]),
  });
}

let samplePlots = [];
let chosenSample;

function chooseSample(sample) {
  chosenSample = sample;
  for (const plot of samplePlots) plot.mark(sample);
  const [lines, box] = [$("#quality tbody").rows, $("#quality").parentNode];
  [...lines].forEach((line, i) => line.classList.toggle("chosen", i === sample));
  const top = lines[sample]?.offsetTop;
  if (top < box.scrollTop || top > box.scrollTop + box.clientHeight - 30) box.scrollTop = top - box.clientHeight / 2;
}

async function drawSamples() {
  const column = data.sheet[$("#colour")?.value];
  samplePlots = await Promise.all(["pca", "noise"].map((name) => {
    const { x, y } = charts[name].layers[0];
    const layers = (column ?? arrangement).series.map(([look, items]) => ({ kind: "points", x, y, look, items }));
    return drawChart($(`#${name}`), { ...charts[name], layers, keyed: true }, { describe: describeSample, choose: chooseSample });
  }));
  if (column) for (const name of ["pca", "noise"]) $(`#${name} .legend`).prepend(element("b", {}, column.name));
  chooseSample(chosenSample);
}

$("#quality tbody").append(...sampleNames.map((_, sample) =>
  element("tr", { onclick: () => chooseSample(sample) }, ...data.samples.map(({ values, style }) =>
    element("td", { className: style, textContent: formatted(values[sample], style) })))));

const table = await geneTable(data.table, noun, {
  filter,
  isCalled: (row) => called[row] === 1,
  onchoose: chooseGene,
  onfilter(mask, only) {
    kept = mask;
    for (const plot of genePlots) plot.keep(mask);
    if (only !== undefined) setTimeout(() => chooseGene(only, { scroll: false }), 50);
  },
});
for (const link of document.querySelectorAll("#best a")) link.onclick = () => void chooseGene(+link.dataset.row);
if ($("#colour")) $("#colour").onchange = drawSamples;

// One plot at a time, so that the table answers meanwhile.
for (const name of ["volcano", "ma"]) {
  await pause();
  genePlots.push(await drawChart($(`#${name}`), charts[name], { describe: describeGene, choose: chooseGene }));
  genePlots.at(-1).keep(kept);
}
await chooseGene(chosen, { scroll: false });
document.body.dataset.usable = performance.now();
const others = ["missingness", "p_values", "scores", "fdr_curve"].filter((name) => name in charts);
for (const draw of [drawHeatmap, drawSamples, ...others.map((name) => () => drawChart($(`#${name}`), charts[name]))]) {
  await pause();
  await draw();
}
document.body.dataset.drawn = performance.now();
