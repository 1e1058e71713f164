// The evidence in the page's address, as #name=state&name=state. A browser sends no fragment to any server.
// Each entry of the browser's history holds what was chosen, so Back and Forward step through choices alone.

import { evidence, infer, model } from "./model.js";

// Any other fragment leads to a part of the page.
const namesEvidence = () => !location.hash || location.hash.includes("=");

// Sets the evidence from the address, and returns the pieces that it could not use.
function readAddress() {
  const strays = [];
  evidence.clear();
  for (const [name, label] of new URLSearchParams(location.hash.slice(1))) {
    const variable = model.names.indexOf(name);
    const state = model.states[variable]?.indexOf(label) ?? -1;
    if (state < 0 || !infer) strays.push(`${name} = ${label}`);
    else evidence.set(variable, (evidence.get(variable) ?? new Set()).add(state));
  }
  return strays;
}

export function writeAddress() {
  if (!evidence.size && !namesEvidence()) return;
  const pairs = [...evidence].flatMap(([variable, allowed]) =>
    [...allowed].map((state) => [model.names[variable], model.states[variable][state]]),
  );
  const address = new URL(location.href);
  address.hash = new URLSearchParams(pairs).toString();
  history.replaceState(history.state, "", address);
}

// Calls `show` with each choice that the history leads to, and `read` with the strays of each address that is typed.
// Returns the function that makes a new choice.
export function followHistory(show, read) {
  let chosen = [];
  const isChosen = (other) => String(other) === String(chosen);
  // An entry may have been made by an earlier page of this name, on another model.
  const remembered = () => (history.state?.chosen ?? []).filter((variable) => variable in model.names);

  addEventListener("popstate", () => {
    if (!history.state) {
      history.replaceState({ chosen }, "");
      if (namesEvidence()) return read(readAddress());
    } else if (!isChosen(remembered())) {
      chosen = remembered();
      show(chosen);
    }
    writeAddress();
  });
  if (location.hash && namesEvidence()) read(readAddress());
  chosen = remembered();
  history.replaceState({ chosen }, "");
  show(chosen);

  return (next) => {
    if (!isChosen(next)) history.pushState({ chosen: next }, "");
    chosen = next;
    show(chosen);
  };
}
