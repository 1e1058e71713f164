// The evidence in the page's address, as #name=state&name=state. A browser sends no fragment to any server.

import { evidence, infer, model } from "./model.js";

// Any other fragment leads to a part of the page.
export const namesEvidence = () => !location.hash || location.hash.includes("=");

// Sets the evidence from the address, and returns the pieces that it could not use.
export function readAddress() {
  const strays = [];
  evidence.clear();
  for (const [name, label] of new URLSearchParams(namesEvidence() ? location.hash.slice(1) : "")) {
    const variable = model.names.indexOf(name);
    const state = model.states[variable]?.indexOf(label) ?? -1;
    if (state < 0 || !infer) strays.push(`${name} = ${label}`);
    else evidence.set(variable, (evidence.get(variable) ?? new Set()).add(state));
  }
  return strays;
}

export function writeAddress() {
  const pairs = [...evidence].flatMap(([variable, allowed]) =>
    [...allowed].map((state) => [model.names[variable], model.states[variable][state]]),
  );
  const address = new URL(location.href);
  address.hash = new URLSearchParams(pairs).toString();
  history.replaceState(null, "", address);
}
