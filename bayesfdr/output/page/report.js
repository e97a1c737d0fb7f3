// The report of one result: the table, the plots and the chosen gene, each following the others.
const data = await unpack("data");
const { charts, arrangement, measure, curves } = data;
const { noun, nouns } = data.table;
const columns = new Map(data.table.columns);
const [called, status, names] = ["called", "status", data.table.shown[0].name].map((name) => columns.get(name));
const sampleNames = data.samples[0].values;
const profiles = unpack("profiles");
const genePlots = [];
let [chosen, kept] = [undefined, null];

const shown = (name, row, style = data.decimals) => formatted(columns.get(name)?.[row], style);
const describeGene = (row) =>
  `${names[row]}\n${measure.title} ${formatted(data.change[row], measure.kind === "span" ? 2 : data.decimals)}, q-value ${shown("q_value", row, "small")}`;

function describeSample(sample) {
  const cells = data.sheet.filter(({ cells }) => cells[sample] !== sampleNames[sample]).slice(0, 8);
  return [sampleNames[sample], ...cells.map(({ name, cells }) => cut(`${name}: ${cells[sample]}`, 60))].join("\n");
}

// What the field for a size asks: the least size, on the scale of `change`, and whether only falls count.
// Biologists write a twofold fall as -2 or as 0.5.
function wantedSize() {
  const input = $("[name=fold]");
  const [number, own] = [input.valueAsNumber, measure.kind === "own"];
  const size = Math.abs(own ? number : Math.log2(Math.abs(number)));
  const unusable = input.validity.badInput || size === Infinity;
  const falls = Boolean(measure.up) && (number < 0 || (!own && number < 1));
  const least = unusable ? 0 : size / measure.reach || 0;
  const short = (value) => +value.toPrecision(3);
  const what = own ? `an estimated effect of ${falls ? `${short(-size)} or lower` : `at least ${short(size)} in size`}`
    : `an estimated ${falls ? "fall" : "change"} of at least ${short(2 ** size)}-fold${
      { slope: " over the whole range", span: " from the lowest fitted value to the highest" }[measure.kind] ?? ""}`;
  input.setCustomValidity(unusable ? "The field for the size is not used. Give a number such as 2." : "");
  $("#estimate").hidden = !least && !unusable;
  $("#estimate").textContent = input.validationMessage ||
    `This keeps ${nouns} with ${what}${falls ? ` (${measure.down})` : ""}. The false discovery rate does not carry over to that claim. ` +
    `For a list that does, ${measure.up ? "run the analysis" : "test one contrast"} with --min-lfc ${short(least)}.`;
  return { least, falls };
}

function filter() {
  const { call, direction, status: wanted } = Object.fromEntries(new FormData($("#filters")));
  const { least, falls } = wantedSize();
  const [flags, members] = [columns.get("flag"), sets?.rows()];
  return (row) =>
    (!members || members.has(row)) &&
    (!call || called[row] === +call) &&
    (!direction || data.change[row] * direction > 0) &&
    (!least || (falls ? -data.change[row] : Math.abs(data.change[row])) >= least) &&
    (!wanted || status[row] === wanted || flags?.[row] === wanted);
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

function drawValues({ values: y, curve }, figure = $("#profile"), ylabel = arrangement.ylabel) {
  const { x, xticks, series, links } = arrangement;
  const means = (xticks ?? []).map(([at]) => {
    const seen = y.filter((value, sample) => Math.round(x[sample]) === at && !Number.isNaN(value));
    const mean = seen.reduce((a, b) => a + b, 0) / seen.length;
    return [[at - 0.3, mean], [at + 0.3, mean]];
  });
  const fitted = curve ? y.map((_, sample) => curve.reduce((sum, value, k) => sum + value * curves.basis[sample * curve.length + k], 0)) : [];
  const layers = [
    segments(links.map((link) => Array.from(link, (sample) => [x[sample], y[sample]])), GREY),
    ...series.map(([look, items]) => ({ kind: "points", x, y, look, items })),
    segments(means, INK),
    ...(curve ? curves.series : []).map(([look, items]) => ({ kind: "line", x: pick(x, items), y: pick(fitted, items), look, width: 3 })),
  ];
  const describe = (sample) => `${sampleNames[sample]}: ${formatted(y[sample], "fixed")}`;
  return drawChart(figure, { ...arrangement, layers, ylabel, ylim: span([...y, ...fitted]), height: 250 }, { describe });
}

function drawPosterior({ log2fc = [], log2fc_low: low = [], log2fc_high: high = [], log2fc_raw: raw = [] }) {
  const y = data.coefficients.map((_, i) => -i);
  const layers = [
    segments(low.map((end, i) => [[end, -i], [high[i], -i]]), INK),
    { kind: "points", x: log2fc, y: y.slice(0, log2fc.length), look: { colour: INK, marker: "o", label: log2fc.length && "Estimate, 95% interval" } },
    { kind: "points", x: raw, y: y.slice(0, raw.length), look: { colour: "#D55E00", marker: "x", label: raw.some(Number.isFinite) && "Raw" } },
  ];
  return drawChart($("#posterior"), {
    layers, xlabel: data.effect, ylabel: "", xlim: span([0, ...low, ...high, ...raw]), ylim: [0.4 - y.length, 0.6], height: 80 + 20 * y.length,
    yticks: data.coefficients.map((name, i) => [-i, name]), rules: [{ axis: "x", at: 0, look: { colour: GREY } }],
  });
}

// What is known of a tested gene's change, in sentences.
function sizeOf(row, found) {
  const [said, spanned] = [[], columns.get("log2fc_span")?.[row]];
  if (shown("log2fc", row)) said.push(`${measure.title} ${shown("log2fc", row)} (95% interval ${shown("log2fc_low", row)} to ${shown("log2fc_high", row)}).`);
  if (spanned >= 0) said.push(`From its lowest fitted value to its highest: ${(2 ** spanned).toFixed(1)}-fold (log₂ span ${spanned.toFixed(2)}).`);
  if (columns.get("flag")?.[row]) said.push("With nothing in one group, the size cannot be measured: this is the model's guess.");
  if (found?.prob_up && measure.up) {
    const chance = ([p]) => (p >= 1 ? "over 99%" : p <= 0 ? "under 1%" : `${Math.round(100 * p)}%`);
    const [rise, fall] = measure.kind === "own" ? ["an effect above 0", "one below 0"] : ["a rise", "a fall"];
    said.push(`Chance of ${rise}: ${chance(found.prob_up)}; of ${fall}: ${chance(found.prob_down)}.`);
  }
  if (found?.values.some(Number.isNaN)) {
    const seen = data.groups.map(([label, items]) => `${items.filter((sample) => !Number.isNaN(found.values[sample])).length} of ${items.length}${label && ` in ${label}`}`);
    said.push(`Samples with a value: ${seen.join("; ")}.`);
  }
  if (!found) said.push(`This page has room for the values of the best ${nouns} only. The rest are in normalized.tsv.`);
  return said;
}

async function showGene(row, { listed, scroll }) {
  chosen = row;
  for (const plot of genePlots) plot.mark(row);
  const found = row < data.tested ? await profile(row) : undefined;
  if (row !== chosen) return;
  const [outcome, none] = [columns.get(" outcome")[row], row === undefined];
  const said = none ? [] : row >= data.tested ? [`Not tested: ${outcome}.`]
    : [`${outcome[0].toUpperCase()}${outcome.slice(1)}; q-value ${shown("q_value", row, "small")}.`, ...sizeOf(row, found)];
  if (!listed && !none) said.push("The search or the filters keep it out of the table.");
  $("#gene h3").textContent = none ? `No ${noun} matches` : names[row];
  $("#gene-about").textContent = table.about(row);
  $("#gene-result").textContent = said.join(" ");
  if ($("#gene-link")) Object.assign($("#gene-link"), { hidden: none, href: table.link($("#overview").getAttribute("href"), row) });
  $("#gene-plots").hidden = !found;
  if (found) await Promise.all([drawValues(found), $("#posterior") && drawPosterior(found)]);
  if (scroll) $("#gene").scrollIntoView({ block: "nearest" });
}

function drawHeatmap() {
  const { values, genes, names: labels, samples, series, colours, limit } = data.heatmap;
  const [rows, width] = [genes.length, samples.length];
  const holder = $("#heatmap .plot");
  holder.style.maxWidth = `${Math.max(640, 200 + 26 * width)}px`;
  const xticks = holder.clientWidth - 130 < 11 * width ? [] : Array.from(samples, (sample, j) => [j, cut(sampleNames[sample], 24)]);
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
    ontap: (_, y) => Math.round(-y) in genes && table.choose(genes[Math.round(-y)]),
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
    layers.push(...charts[name].layers.filter(({ kind }) => kind === "rings"));
    const answers = { describe: describeSample, name: (sample) => sampleNames[sample], choose: chooseSample };
    return drawChart($(`#${name}`), { ...charts[name], layers, keyed: true }, answers);
  }));
  if (column) for (const name of ["pca", "noise"]) $(`#${name} .legend`).prepend(element("b", {}, column.name));
  chooseSample(chosenSample);
}

$("#quality tbody").append(...sampleNames.map((_, sample) => {
  const cells = data.samples.map(({ values, style }) => element("td", { className: style, textContent: formatted(values[sample], style) }));
  const suspect = data.samples.find(({ name }) => name === "caution")?.values[sample];
  return choosable(element("tr", { className: suspect ? "suspect" : "" }, ...cells), () => chooseSample(sample));
}));

const sets = $("#sets") && await geneSets({
  draw: (values) => drawValues({ values }, $("#set-scores"), "Score"),
  update: () => table.update(),
});
const table = await geneTable(data.table, {
  filter,
  isCalled: (row) => called[row] === 1,
  onchoose: showGene,
  onfilter(mask) {
    kept = mask;
    for (const plot of genePlots) plot.keep(mask);
    sets?.show();
  },
});
for (const link of document.querySelectorAll("#best a")) {
  link.href = table.link("", +link.dataset.row);
  link.onclick = (event) => {
    event.preventDefault();
    table.choose(+link.dataset.row);
    $("#gene").focus({ preventScroll: true });
  };
}
if ($("#colour")) $("#colour").onchange = drawSamples;
$("#copy-methods").onclick = () =>
  copy([...document.querySelectorAll("#paragraph, #references li")].map((part) => part.textContent).join("\n\n"), $("#methods-copied"), "Copied.");
await table.restore();

// One plot at a time, so that the table answers meanwhile.
for (const name of ["volcano", "ma", ...Object.keys(charts).filter((name) => name.startsWith("earlier"))]) {
  await pause();
  const plot = await drawChart($(`#${name}`), charts[name], { describe: describeGene, name: (row) => names[row], choose: table.choose });
  genePlots.push(plot);
  plot.keep(kept);
  plot.mark(chosen);
}
document.body.dataset.usable = performance.now();
const others = ["missingness", "p_values", "scores", "fdr_curve"].filter((name) => name in charts);
for (const draw of [drawHeatmap, drawSamples, ...others.map((name) => () => drawChart($(`#${name}`), charts[name]))]) {
  await pause();
  await draw();
}
document.body.dataset.drawn = performance.now();
