// Making page elements. Text always goes in as text, never as markup.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

// A formula or a reaction, with its subscripts lowered.
function chemical(text, lower = (digits) => html("sub", {}, digits)) {
  const parts = (text ?? "").replace("->", "→").split(/(?<=[A-Za-z)])(\d+)/);
  return parts.map((part, index) => (index % 2 ? lower(part) : part));
}

const drawnChemical = (text) =>
  chemical(text, (digits) => svg("tspan", { "baseline-shift": "-3", "font-size": "75%" }, digits));

// Atom fractions by element, of a formula in Kilnflow's own spelling.
function atomFractions(formula) {
  const counts = [...formula.matchAll(/([A-Z][a-z]?)(\d*)/g)].map(([, symbol, count]) => [symbol, Number(count || 1)]);
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  return Object.fromEntries(counts.map(([symbol, count]) => [symbol, count / total]));
}

const inMeV = (energy) => (energy == null ? "" : String(Math.round(1000 * energy) + 0));
const badge = (verdict) => html("span", { class: `verdict ${verdict}` }, verdict.replace("_", " "));
const caption = (...text) => html("p", { class: "caption" }, text);
