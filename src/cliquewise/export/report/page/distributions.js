// A variable's states as bars, which follow the evidence.

import { button, count, element, isolate, percent } from "./elements.js";
import { belief, evidence, infer, model, priors } from "./model.js";
import { whereSkipped } from "./names.js";

const FIRST_STATES = 8;
const MOST_STATES = 16;

const refolds = new WeakMap(); // for each long list that is still folded, what chooses its states anew

const statesOf = (row) => row.dataset.states.split(" ").map(Number);
const shareOf = (table, states) => states.reduce((sum, state) => sum + table[state], 0);

function paint(within) {
  for (const row of within.querySelectorAll(".share")) {
    const [variable, states] = [Number(row.dataset.variable), statesOf(row)];
    const probability = belief.posteriors && shareOf(belief.posteriors[variable], states);
    row.dataset.p = probability ?? "";
    row.style.setProperty("--share", probability ?? 0);
    row.lastChild.textContent = belief.posteriors?.[variable].some(Boolean) ? percent(probability) : "–";
    if (row.matches("button.state")) row.setAttribute("aria-pressed", evidence.get(variable)?.has(states[0]) ?? false);
  }
  for (const line of within.querySelectorAll(".asked")) {
    const variable = Number(line.dataset.variable);
    const isSkipped = belief.posteriors && !belief.posteriors[variable].some(Boolean);
    const verdict = isSkipped ? element("strong", {}, "Does not apply.") : "Among those asked.";
    line.replaceChildren(verdict, " Not asked where ", isolate(whereSkipped(variable)), ".");
  }
}

export function repaint() {
  for (const list of document.querySelectorAll(".states")) refolds.get(list)?.();
  paint(document);
}

// A bar for one state, or for several together.
function shareRow(variable, states, style, label, onClick) {
  const attributes = { class: `row share ${style}`, "data-variable": variable, "data-states": states.join(" ") };
  const parts = ["label", "bar", "value"].map((name) => element("span", { class: name }));
  parts[0].append(isolate(label));
  const row = onClick ? button(attributes, onClick, ...parts) : element("div", attributes, ...parts);
  row.style.setProperty("--prior", shareOf(priors[variable], states));
  return row;
}

function likeliest(variable) {
  const [prior, now] = [priors[variable], (belief.posteriors ?? priors)[variable]];
  return [...prior.keys()].sort((a, b) => now[b] - now[a] || prior[b] - prior[a]).slice(0, FIRST_STATES);
}

// A long list shows its likeliest and its chosen states, in their own order, and one bar for all the others.
export function distribution(variable, toggle) {
  const list = element("div", { class: "states", role: "group", "aria-label": model.names[variable] });
  if (!priors) return list;
  const states = [...priors[variable].keys()];
  const stateRow = (state) => {
    const choose = infer && ((event) => toggle(variable, state, event.shiftKey));
    return shareRow(variable, [state], "state", model.states[variable][state], choose);
  };
  const focusOn = (state) => list.querySelector(`.state[data-states="${state}"]`)?.focus({ preventScroll: true });
  let shown = [];

  function unfold(first) {
    refolds.delete(list);
    list.replaceChildren(...states.map(stateRow));
    paint(list);
    focusOn(first);
  }

  function refold() {
    const focused = [...list.querySelectorAll(".state:focus")].flatMap(statesOf);
    // The rows of a known variable stay where they are, under the reader's hand.
    const leading = evidence.has(variable) && shown.length ? shown : likeliest(variable);
    const wanted = new Set([...leading, ...(evidence.get(variable) ?? []), ...focused]);
    if (wanted.size === shown.length && shown.every((state) => wanted.has(state))) return;
    shown = states.filter((state) => wanted.has(state));
    const rest = states.filter((state) => !wanted.has(state));
    list.replaceChildren(...shown.map(stateRow));
    const label = `Show ${count(rest.length)} more state${rest.length > 1 ? "s" : ""}`;
    if (rest.length) list.append(shareRow(variable, rest, "rest", label, () => unfold(rest[0])));
    focusOn(focused[0]);
  }

  if (states.length <= MOST_STATES) list.append(...states.map(stateRow));
  else refolds.set(list, refold).get(list)();
  const asked = whereSkipped(variable) ? [element("p", { class: "note asked", "data-variable": variable })] : [];
  const whole = element("div", {}, ...asked, list);
  paint(whole);
  return whole;
}
