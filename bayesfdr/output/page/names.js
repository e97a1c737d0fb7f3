// Write names beside a plot's points: those that the chart has places for, and the chosen item's.
// They keep their distance in pixels as the plot zooms. One that has no room, or whose point is gone, is left out.
function namer(plot, chart, nameOf) {
  const data = source({ x: [], y: [], across: [], up: [], text: [], style: [] });
  const [x, y] = [field("across"), field("up")];
  plot.segment({ x0: field("x"), y0: field("y"), x1: x, y1: y, source: data, line_color: "#999999", line_width: 0.6 });
  plot.text({
    x, y, text: field("text"), text_font_style: field("style"), source: data, text_align: "center", text_baseline: "middle",
    text_font: FONT, text_font_size: "10px", text_color: INK, background_fill_color: "white", background_fill_alpha: 0.85,
  });
  const ruler = Object.assign(element("canvas").getContext("2d"), { font: `bold 10px ${FONT}` });
  const [LINE, ABOVE] = [12, 18];
  const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

  return function write(chosen, kept) {
    if (plot.properties.inner_width.is_unset) return;
    const [width, height, { x_range, y_range }] = [plot.inner_width, plot.inner_height, plot];
    const [perX, perY] = [width / (x_range.end - x_range.start), height / (y_range.end - y_range.start)];
    const { x, y } = chart.layers.find((layer) => layer.items);
    const { items = [], texts, places = [] } = chart.names ?? {};
    const at = (places.findLast((place) => place.width <= width) ?? places[0])?.at;
    const wanted = Array.from(items, (item, i) => ({
      item,
      text: texts[i],
      right: ((at.across[i] - x[item]) * width) / (chart.xlim[1] - chart.xlim[0]),
      above: ((at.up[i] - y[item]) * height) / (chart.ylim[1] - chart.ylim[0]),
    }));
    const own = wanted.find(({ item }) => item === chosen) ?? (chosen !== undefined && nameOf && { item: chosen, text: cut(nameOf(chosen), 20), right: 0 });
    const written = [];
    for (const { item, text, right, above } of [...(own ? [own] : []), ...wanted.filter(({ item }) => item !== chosen && (!kept || kept[item]))]) {
      const [left, bottom, zero] = [(x[item] - x_range.start) * perX, (y[item] - y_range.start) * perY, -x_range.start * perX];
      if (!(left >= 0 && left <= width && bottom >= 0 && bottom <= height)) continue;
      const half = ruler.measureText(text).width / 2 + 1;
      const sided = chart.of !== "gene" ? left + right : x[item] > 0 ? Math.max(left + right, zero + half) : Math.min(left + right, zero - half);
      const across = clamp(sided, half, width - half);
      const up = clamp(bottom + (above ?? (bottom + ABOVE + LINE / 2 > height ? -ABOVE : ABOVE)), LINE / 2, height - LINE / 2);
      if (written.some((other) => Math.abs(other.across - across) < other.half + half - 2 && Math.abs(other.up - up) < LINE - 1)) continue;
      written.push({ item, text, across, up, half });
    }
    data.data = {
      x: written.map(({ item }) => x[item]),
      y: written.map(({ item }) => y[item]),
      across: written.map(({ across }) => x_range.start + across / perX),
      up: written.map(({ up }) => y_range.start + up / perY),
      text: written.map(({ text }) => text),
      style: written.map(({ item }) => (item === chosen ? "bold" : "normal")),
    };
  };
}
