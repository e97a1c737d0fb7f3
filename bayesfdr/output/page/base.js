// What every script uses. Users' text only ever reaches the page through textContent or a canvas.
const $ = (selector, within = document) => within.querySelector(selector);
const range = (length) => Array.from({ length }, (_, i) => i);
const whole = (count) => count.toLocaleString("en");
const counted = (count, noun, nouns = `${noun}s`) => `${whole(count)} ${count === 1 ? noun : nouns}`;
const cut = (text, limit) => (text.length > limit ? `${text.slice(0, limit - 1)}…` : text);
const pause = () => new Promise((resume) => setTimeout(resume));

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Let a table's row answer to a click, and to Enter. Every other key keeps its meaning.
function choosable(line, act) {
  line.tabIndex = 0;
  line.addEventListener("click", () => act());
  line.addEventListener("keydown", ({ key }) => key === "Enter" && act());
  return line;
}

// Copy a text, and say in the element `status` how that went.
async function copy(text, status, done) {
  try {
    await navigator.clipboard.writeText(text);
    status.textContent = done;
  } catch {
    status.textContent = "This browser does not allow copying.";
  }
}

const decimals = (digits) => (value) => value.toFixed(digits).replace(/^-(?=[0.]+$)/, "");
const FORMATS = {
  text: String,
  whole: (value) => whole(Math.round(value)),
  fixed: decimals(2),
  small: (value) => (value < 0.001 ? value.toExponential(1) : value.toPrecision(2)),
  percent: (value) => `${(100 * value).toFixed(1)}%`,
};
const isBlank = (value) => value === "" || value === undefined || Number.isNaN(value);
// A style is one of FORMATS, or a number of decimals.
const formatted = (value, style) => (isBlank(value) ? "" : (FORMATS[style] ?? decimals(style))(value));

// The inverse of pack in payload.py.
async function unpack(name) {
  const text = atob($(`#packed-${name}`).textContent);
  const zipped = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) zipped[i] = text.charCodeAt(i);
  const buffer = await new Response(new Blob([zipped]).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
  const start = 4 + new DataView(buffer).getUint32(0);
  const TYPES = { f8: Float64Array, i4: Int32Array, i2: Int16Array, u1: Uint8Array };

  function array({ $array, offset, length }) {
    const size = TYPES[$array].BYTES_PER_ELEMENT;
    const planes = new Uint8Array(buffer, start + offset, length * size);
    const bytes = new Uint8Array(planes.length);
    for (let byte = 0; byte < size; byte++) {
      for (let i = 0; i < length; i++) bytes[i * size + byte] = planes[byte * length + i];
    }
    return new TYPES[$array](bytes.buffer);
  }

  function revive(value) {
    if (value === null || typeof value !== "object") return value;
    if (value.$array) return array(value);
    for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) value[key] = revive(value[key]);
    return value;
  }
  return revive(JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, start - 4))));
}

const scriptAt = (text) => URL.createObjectURL(new Blob([text], { type: "text/javascript;charset=utf-8" }));
const libraries = await unpack("libraries");
await new Promise((onload, onerror) => document.head.append(element("script", { src: scriptAt(libraries.bokeh), onload, onerror })));

// Paper gets everything that a click would open.
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open])");
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});
