// The model that the page holds, and what is believed under the evidence that is set.

import { byId } from "./elements.js";
import { compile } from "./infer.js";
import { keepingRules } from "./skips.js";

export const model = JSON.parse(byId("model").textContent);
const cards = model.states.map((states) => states.length);
export const everyone = [...cards.keys()];
export const linksOf = cards.map(() => []);
for (const link of model.links) for (const end of link.ends) linksOf[end].push(link);
export const linkBetween = (a, b) => linksOf[a].find((link) => link.ends.includes(b));

// From the sets of allowed states to likelihoods.
const likelihoods = (known) =>
  new Map([...known].map(([at, allowed]) => [at, model.states[at].map((_, state) => Number(allowed.has(state)))]));
const answer = model.forest && keepingRules(compile(cards, model.forest), model.skips);

export const infer = answer && ((known) => answer(likelihoods(known)));
// For each variable that is known, the set of its allowed states.
export const evidence = new Map();
export const priors = infer
  ? infer(evidence).posteriors
  : model.marginals && cards.map((count) => model.marginals.splice(0, count));
// Impossible evidence has no posteriors.
export const belief = { posteriors: priors, logEvidence: 0 };
