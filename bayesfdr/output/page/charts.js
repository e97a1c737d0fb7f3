// Draw the charts of output/figures with BokehJS, and let their points answer to the pointer.
const [INK, GREY] = ["#222222", "#B4B4B4"];
// By matplotlib's name: Bokeh's, the legend's sign, and the size that makes it look as large as a circle.
const MARKERS = {
  o: ["circle", "●"], s: ["square", "■", 0.9], x: ["x", "×"],
  "^": ["triangle", "▲", 1.25], v: ["inverted_triangle", "▼", 1.25], D: ["diamond", "◆", 1.35],
};
const REACH = 14; // pixels from the pointer to a point that it can mean
const FONT = "system-ui, sans-serif";
const views = new Map(); // by figure

Bokeh.logger.set_level("warn");
// A canvas with one dot for each pixel of a plain screen would print blurred.
if (devicePixelRatio < 2) window.devicePixelRatio = 2;

// Bokeh would read $$, \( and \[ in a label as the start of TeX.
const plain = (text) => text.replace(/[$\\]/g, "$&\u2060");
const field = (name) => ({ field: name });
const source = (data) => new Bokeh.ColumnDataSource({ data });
const pick = (values, items) => Float64Array.from(items, (item) => values[item]);

function span(values, margin = 0.08) {
  const [low, high] = values.reduce(([a, b], v) => (Number.isFinite(v) ? [Math.min(a, v), Math.max(b, v)] : [a, b]), [Infinity, -Infinity]);
  const spare = margin * (high - low) || 0.5;
  return low > high ? [-1, 1] : [low - spare, high + spare];
}

function frame({ xlabel, ylabel, xlim, ylim, xticks, yticks, yscale, height = 300, zoom = false }) {
  const plot = Bokeh.Plotting.figure({
    height,
    sizing_mode: "stretch_width",
    x_range: xlim,
    y_range: ylim,
    y_axis_type: yscale === "log" ? "log" : "linear",
    x_axis_label: plain(xlabel) || null,
    y_axis_label: plain(ylabel) || null,
    // On a touch screen a drag must scroll the page.
    tools: zoom && !matchMedia("(pointer: coarse)").matches ? "box_zoom" : "",
    toolbar_location: null,
    outline_line_color: null,
    min_border_right: 12,
  });
  plot.grid.visible = false;
  plot.axis.each((axis) => axis.setv({
    axis_label_text_font: FONT, axis_label_text_font_style: "normal", axis_label_text_font_size: "12px", axis_label_text_color: INK,
    major_label_text_font: FONT, minor_tick_line_color: null, major_tick_in: 0, major_tick_out: 4, axis_line_color: "#777777",
  }));
  for (const [axis, ticks] of [[plot.xaxis, xticks], [plot.yaxis, yticks]]) {
    if (!ticks) continue;
    axis.ticker = new Bokeh.FixedTicker({ ticks: ticks.map(([at]) => at) });
    axis.major_label_overrides = new Map(ticks.map(([at, text]) => [at, plain(text) || " "]));
  }
  if (xticks && Math.max(...xticks.map(([, text]) => text.length + 1)) * xticks.length > 38) plot.xaxis.major_label_orientation = 0.9;
  if (yscale === "percent") plot.yaxis.formatter = new Bokeh.NumeralTickFormatter({ format: "0.[0]%" });
  if (yscale === "log") plot.yaxis.formatter = new Bokeh.NumeralTickFormatter({ format: "0,0" });
  return plot;
}

function legend(figure, entries) {
  const labelled = entries.filter(({ look }) => look.label);
  $(".legend", figure)?.replaceChildren(...labelled.map(({ kind, look }) => {
    const marker = MARKERS[look.marker]?.[1];
    const key = element("i", { textContent: { cloud: marker, points: marker, rings: "◯", bars: "■" }[kind] ?? (look.dashed ? "╌" : "—") });
    key.style.color = look.colour;
    return element("span", {}, key, look.label);
  }));
}

// Show a plot in a figure, in place of any other. `onpoint` and `ontap` get places in the units of the data.
async function mount(figure, plot, { onpoint, ontap } = {}) {
  const [holder, tip] = [$(".plot", figure), $("#tip")];
  holder.style.minHeight = `${plot.height}px`;
  const earlier = views.get(figure);
  const shown = Promise.resolve(earlier).then((view) => {
    view?.model.document.views_manager.clear();
    holder.replaceChildren();
    return Bokeh.Plotting.show(plot, holder);
  });
  views.set(figure, shown);
  const view = (figure.view = await shown);
  view.canvas_view.events_el.removeAttribute("tabindex"); // it answers to no key

  function point({ x, y, sx, sy }) {
    const text = view.frame.bbox.contains(sx, sy) ? onpoint?.(x, y) : undefined;
    tip.hidden = !text;
    if (!text) return;
    const { left, top } = holder.getBoundingClientRect();
    tip.textContent = text;
    tip.style.left = `${scrollX + Math.max(0, Math.min(left + sx + 12, document.documentElement.clientWidth - tip.offsetWidth - 4))}px`;
    tip.style.top = `${scrollY + top + sy + 14}px`;
  }
  plot.on_event("mousemove", point);
  plot.on_event("mouseleave", () => (tip.hidden = true));
  plot.on_event("tap", (event) => { point(event); ontap?.(event.x, event.y); });
  return view;
}

// `describe` gives an item's text for the pointer, `name` its label once it is marked, and `choose` is told of a click.
async function drawChart(figure, chart, { describe, name, choose } = {}) {
  const plot = frame({ zoom: Boolean(choose), ...chart });
  const line = ({ colour, dashed }) => ({ line_color: colour, line_dash: dashed ? "dashed" : "solid" });
  const xy = { x: field("x"), y: field("y") };
  const empty = () => source({ x: [], y: [] });
  const [clouds, limits] = [[], [chart.xlim, chart.ylim]];
  const faded = empty();
  plot.scatter({ ...xy, source: faded, size: 3, fill_color: "#E6E6E6", line_color: null });
  for (const { kind, x, y, look, items, width = 1.5 } of chart.layers) {
    const [shape, , size = 1] = MARKERS[look.marker];
    const marker = { ...xy, marker: shape, size, fill_color: look.colour };
    if (kind === "cloud") {
      marker.size *= items.length >= 1000 ? 3.6 : look.colour === GREY ? 5 : 6;
      clouds.push({ x, y, items, data: empty() });
      plot.scatter({ ...marker, source: clouds.at(-1).data, fill_alpha: 0.8, line_color: null });
    } else if (kind === "points") {
      const data = source(items ? { x: pick(x, items), y: pick(y, items) } : { x, y });
      const edge = look.marker === "x" ? { line_color: look.colour, line_width: 2 } : { line_color: "white", line_width: 0.7 };
      plot.scatter({ ...marker, ...edge, source: data, size: size * (items && x.length > 60 ? 7 : 10) });
    } else if (kind === "rings") {
      plot.scatter({ ...xy, source: source({ x: pick(x, items), y: pick(y, items) }), size: 20, fill_color: null, line_color: look.colour, line_width: 1.5 });
    } else if (kind === "line") {
      plot.line({ ...xy, source: source({ x, y }), line_width: width, ...line(look) });
    } else {
      const top = Array.from(y, (height) => Math.max(height, chart.ylim[0]));
      if (kind === "steps") plot.step({ ...xy, source: source({ x, y: [...top, top.at(-1)] }), mode: "after", line_width: 1.5, ...line(look) });
      else plot.quad({ left: [...x.slice(0, -1)], right: [...x.slice(1)], top, bottom: chart.ylim[0], color: look.colour });
    }
  }
  for (const { axis, at, look } of chart.rules ?? []) {
    plot.add_layout(new Bokeh.Span({ location: at, dimension: axis === "x" ? "height" : "width", ...line(look) }));
  }
  const writeNames = chart.names || name ? namer(plot, chart, name) : () => {};
  plot.properties.inner_width.change.connect(() => setTimeout(() => writeNames(chosen, kept)));
  const ring = empty();
  plot.scatter({ ...xy, source: ring, size: 16, fill_color: null, line_color: INK, line_width: 2, level: "overlay" });
  legend(figure, [...(chart.xticks && !chart.keyed ? [] : chart.layers), ...(chart.rules ?? [])]);

  const marked = chart.layers.filter((layer) => layer.items);
  let [kept, chosen] = [null, undefined];

  // Of points that would cover each other, one is drawn. The pointer still finds each.
  function fill() {
    const [{ start: left, end: right }, { start: bottom, end: top }] = [plot.x_range, plot.y_range];
    const [across, up] = [300, 170];
    const thinned = (x, y, items) => {
      const taken = new Uint8Array((across + 1) * (up + 1));
      const shown = items.filter((item) => {
        const [i, j] = [(x[item] - left) / (right - left), (y[item] - bottom) / (top - bottom)];
        const cell = Math.round(i * across) * (up + 1) + Math.round(j * up);
        return i >= 0 && i <= 1 && j >= 0 && j <= 1 && !taken[cell] && (taken[cell] = 1);
      });
      return { x: pick(x, shown), y: pick(y, shown) };
    };
    for (const { x, y, items, data } of clouds) data.data = thinned(x, y, kept ? items.filter((item) => kept[item]) : items);
    if (clouds.length) faded.data = thinned(clouds[0].x, clouds[0].y, kept ? range(kept.length) : []);
    writeNames(chosen, kept);
  }

  function nearest(atX, atY) {
    const [perX, perY] = [plot.inner_width / (plot.x_range.end - plot.x_range.start), plot.inner_height / (plot.y_range.end - plot.y_range.start)];
    let [best, least] = [undefined, REACH ** 2];
    for (const { x, y, items } of marked) {
      for (const item of items) {
        const distance = ((x[item] - atX) * perX) ** 2 + ((y[item] - atY) * perY) ** 2;
        if (distance < least && (!kept || kept[item])) [best, least] = [item, distance];
      }
    }
    return best;
  }

  const near = (act) => act && ((x, y) => {
    const item = nearest(x, y);
    return item === undefined ? undefined : act(item);
  });
  fill();
  plot.on_event("rangesupdate", () => setTimeout(() => {
    fill();
    const zoomOut = element("button", { type: "button", className: "screen", textContent: "Zoom out" });
    zoomOut.onclick = () => {
      [plot.x_range, plot.y_range].forEach((axis, i) => axis.setv({ start: limits[i][0], end: limits[i][1] }));
      zoomOut.remove();
      fill();
    };
    if (!$(".plot > button", figure)) $(".plot", figure).append(zoomOut);
  }));
  await mount(figure, plot, { onpoint: near(describe), ontap: near(choose) });

  let waiting;
  return {
    mark(item) {
      const items = item === undefined ? [] : [item];
      ring.data = { x: pick(marked[0].x, items), y: pick(marked[0].y, items) };
      writeNames((chosen = item), kept);
    },
    // Fade the items that are not in `mask`, once the typing has stopped.
    keep(mask) {
      if (!mask && !kept) return;
      kept = mask;
      clearTimeout(waiting);
      waiting = setTimeout(fill, 200);
    },
  };
}

// A plot cannot lay itself out again for paper, so paper gets a picture of it that scales.
addEventListener("beforeprint", () => {
  for (const figure of views.keys()) {
    $("canvas.paper", figure)?.remove();
    if (figure.view) figure.append(Object.assign(figure.view.export("png").canvas, { className: "paper", style: "" }));
  }
});
addEventListener("pointerdown", () => ($("#tip").hidden = true));
