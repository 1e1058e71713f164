// Setting evidence, and the bar that lists it.

import { writeAddress } from "./address.js";
import { repaint } from "./distributions.js";
import { button, byId, count, element, isolate, percent } from "./elements.js";
import { belief, everyone, evidence, infer, model, priors } from "./model.js";
import { equals, labelOf, nameOf } from "./names.js";

const MOST_MOVED = 4;

function chance(log) {
  if (log > Math.log(0.001)) return percent(Math.exp(log));
  return log > -20 ? `1 in ${count(Number(Math.exp(-log).toPrecision(2)))}` : `1 in 10^${Math.round(-log / Math.LN10)}`;
}

function movedMost() {
  const shift = (v) => belief.posteriors[v].reduce((sum, p, state) => sum + Math.abs(p - priors[v][state]), 0);
  const isOpen = (variable) => !evidence.has(variable) && belief.posteriors[variable].some(Boolean);
  const shifts = everyone.map((variable) => (isOpen(variable) ? shift(variable) : 0));
  const moved = everyone.filter((variable) => shifts[variable] > 0.002).sort((a, b) => shifts[b] - shifts[a]);
  return moved.slice(0, MOST_MOVED);
}

// A click changes the bar, so the second half of a double click would land on something that was never aimed at.
function ignoreSecondClicks(bar) {
  let lastInBar = false;
  const guard = (event) => {
    const inBar = bar.contains(event.target);
    if (event.detail < 2) lastInBar = inBar;
    else if (inBar || lastInBar) {
      event.stopPropagation();
      event.preventDefault();
    }
  };
  addEventListener("click", guard, { capture: true });
}

// Returns `toggle`, which sets or unsets one state, and `read`, which shows the evidence of an address.
// `changed` is called after every change of the evidence.
export function evidenceBar(nameButton, changed) {
  const bar = byId("evidence");
  const several = element("input", { type: "checkbox", id: "several" });
  const severalLabel = element("label", {}, several, "Allow several states");

  const forget = (variables) => () => {
    for (const variable of variables) evidence.delete(variable);
    update();
    writeAddress();
    // If the button that was pressed is gone, the keyboard needs a place.
    if (document.activeElement === document.body) (byId("clear") ?? byId("details")).focus({ preventScroll: true });
  };

  function chip([variable, allowed]) {
    const states = [...allowed].flatMap((state) => [" or ", isolate(model.states[variable][state])]).slice(1);
    const cross = element("span", { class: "cross", "aria-hidden": true }, " ×");
    const text = [nameOf(variable), equals(states[0].textContent), ...states, cross, ...labelOf(variable)];
    return button({ class: "chip", title: "Forget this" }, forget([variable]), ...text);
  }

  function verdict() {
    if (!belief.posteriors)
      return [element("strong", { class: "warning" }, "This evidence is impossible in the model. Remove some of it.")];
    const names = movedMost().map((variable) => nameButton(variable, "name"));
    const moved = names.length ? [element("span", { class: "moved" }, "Moved most:", ...names)] : [];
    return [element("span", {}, `Chance of this: ${chance(belief.logEvidence)}`), ...moved];
  }

  function update() {
    if (infer) Object.assign(belief, infer(evidence));
    const keys = { "aria-keyshortcuts": "Alt+C", title: "Alt+C" };
    const clear = button({ id: "clear", ...keys }, forget([...evidence.keys()]), "Clear evidence");
    const parts = () => [...[...evidence].map(chip), clear, severalLabel, ...verdict()];
    bar.replaceChildren(...(evidence.size ? parts() : []));
    bar.dataset.logEvidence = belief.logEvidence;
    document.body.classList.toggle("conditioned", evidence.size > 0);
    repaint();
    changed();
  }

  function read(strays) {
    const warning = [
      "The address has evidence that this page cannot set, and it is ignored: ",
      isolate(strays.join(", ")),
    ];
    byId("strays").replaceChildren(...(strays.length ? warning : []));
    update();
  }

  ignoreSecondClicks(bar);
  // On a Mac these keys type a letter, so the search box keeps them.
  addEventListener("keydown", (event) => {
    if (event.code !== "KeyC" || !event.altKey || event.ctrlKey || event.metaKey || event.target.id === "search")
      return;
    if (evidence.size) forget([...evidence.keys()])();
  });
  // What is scrolled into view must not end up behind the bar.
  new ResizeObserver(() => {
    document.documentElement.style.scrollPaddingBottom = `${bar.offsetHeight}px`;
  }).observe(bar);

  function toggle(variable, state, shifted) {
    const had = evidence.get(variable) ?? new Set();
    const allowed = new Set(shifted || several.checked || had.has(state) ? had : []);
    if (!allowed.delete(state)) allowed.add(state);
    if (allowed.size) evidence.set(variable, allowed);
    else evidence.delete(variable);
    update();
    writeAddress();
  }

  return { toggle, read };
}
