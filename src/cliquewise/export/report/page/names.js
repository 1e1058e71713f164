// Variables and their states in words.

import { element, isolate } from "./elements.js";
import { model } from "./model.js";

export const nameOf = (variable) => isolate(model.names[variable]);

// What stands between a name and a state, which may be a range such as "<25".
export const equals = (state) => (/^[<>≤≥]=? ?[-\d]/.test(state) ? " " : " = ");

// What a survey file says that it is, if anything.
export const labelOf = (variable) =>
  variable in model.labels ? [element("small", { class: "about" }, isolate(model.labels[variable]))] : [];

export const markOf = (link, first = link.ends[0]) => {
  if (link.head === undefined) return " – ";
  return link.head === first ? " ← " : " → ";
};

// The state that a sign counts as the higher, of a variable that has just two.
export const higherState = (variable) => (model.poles[variable]?.length === 2 ? model.poles[variable][1] : undefined);

// Such as "higher age", "male (sex)" or "smoker = 1".
function side(variable, rising) {
  const poles = model.poles[variable];
  const state = poles && element("strong", {}, isolate(poles.at(rising ? -1 : 0)));
  if (higherState(variable) !== undefined) {
    const speaksForItself = !/^(true|false|yes|no|[yn]|[-\d.]+)$/i.test(state.textContent);
    return speaksForItself ? [state, " (", nameOf(variable), ")"] : [nameOf(variable), " = ", state];
  }
  const toward = poles ? [" (toward ", state, ")"] : [];
  return [element("strong", {}, rising ? "higher" : "lower"), " ", nameOf(variable), ...toward];
}

// Which way a link goes. A variable of two states comes last, as in "higher height goes with male (sex)".
export function goesWith(ends, rising) {
  const isTwoState = ends.map((end) => higherState(end) !== undefined);
  const [first, second] = isTwoState[0] && !isTwoState[1] ? [ends[1], ends[0]] : ends;
  return [...side(first, true), " goes with ", ...side(second, rising)];
}

// Where a question is not asked, as a clause; undefined for a variable that applies to all.
export const whereSkipped = (variable) =>
  model.skips.questions[variable]?.map((at) => model.skips.rules[at].where).join(" or ");
