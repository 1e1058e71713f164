// Users' text reaches the page only through these, as text nodes and attribute values.

export const byId = (id) => document.getElementById(id);

function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function element(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function button(attributes, onClick, ...children) {
  const node = element("button", { type: "button", ...attributes }, ...children);
  node.addEventListener("click", onClick);
  return node;
}

// Keeps right-to-left text from reordering what is around it.
export const isolate = (text) => element("bdi", {}, text);

export const count = (number) => number.toLocaleString("en");

// Rounding never makes the possible look impossible, nor the uncertain certain.
export function percent(probability) {
  if (probability > 0 && probability < 0.0005) return "<0.1%";
  if (probability >= 0.9995 && probability < 1 - 1e-12) return ">99.9%";
  return `${(100 * probability).toFixed(1)}%`;
}
