// The parts that panels are made of. Text only ever enters the page as text.

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child !== ""));
  return node;
}

const byId = (id) => document.getElementById(id);
const div = (classes, ...children) => element("div", { class: classes }, ...children);
const span = (classes, ...children) => element("span", { class: classes }, ...children);
const bold = (...children) => element("b", {}, ...children);
const paragraph = (...children) => element("p", {}, ...children);
const note = (...children) => element("p", { class: "muted" }, ...children);
const ends = (left, right) => div("ends", span("", left), span("", right));
const row = (...cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));

/** An address or a name, which one click selects. */
const copyable = (text) => element("code", { class: "copyable" }, text);

/** Says what `node` is about, so that `patch` can follow it when the order changes. */
function keyed(key, node) {
  node.dataset.key = JSON.stringify(key);
  return node;
}

function table(headings, rows) {
  const head = element("tr", {}, ...headings.map((heading) => element("th", {}, heading)));
  return element("table", {}, keyed("head", head), ...rows);
}

const block = (color, side, fraction) =>
  element("div", { style: `background: var(--${color}); ${side}: ${100 * fraction}%` });

const cipherName = (cipher) =>
  span("", element("i", { class: "swatch", style: `background: var(--${cipher})` }), CIPHERS[cipher]);

/** A labelled bar. `parts` maps colours to amounts, and the bar is full at `whole`. */
function bar(label, figure, parts, whole, ...remarks) {
  const blocks = Object.entries(parts).map(([color, amount]) => block(color, "width", amount / whole));
  return div("gauge", ends(label, figure), div("bar", ...blocks), ...remarks);
}

const shareBar = (label, count, parts, whole, ...remarks) =>
  bar(label, `${number(count)} · ${percent(count, whole)}`, parts, whole, ...remarks);

/** A bar for each pair of a name and a count. */
function shares(ranking, labelOf, colorOf = () => "neutral") {
  const whole = sumOfCounts(ranking);
  return ranking.map(([name, count]) => keyed(name, shareBar(labelOf(name), count, { [colorOf(name)]: count }, whole)));
}

const captioned = (caption, parts) =>
  div("group", div("muted", caption), ...(parts.length ? parts : [note("None yet.")]));

const FOLDED_LENGTH = 10;
const unfolded = new Set(); // The names of the lists that the reader has opened.

function foldButton(name, offer) {
  const isOpen = unfolded.has(name);
  return element("button", { "data-fold": name, "aria-expanded": isOpen }, isOpen ? "Show fewer" : offer);
}

/** What `draw` makes of the first few `items`, or of them all once the button below them has been pressed. */
function folded(name, items, draw) {
  if (items.length <= FOLDED_LENGTH) return [draw(items)];
  const shown = unfolded.has(name) ? items : items.slice(0, FOLDED_LENGTH);
  return [draw(shown), foldButton(name, `Show all ${exactly(items.length)}`)];
}
