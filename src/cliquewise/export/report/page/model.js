// The model that the page holds, and what is believed under the evidence that is set.

import { byId } from "./elements.js";
import { compile } from "./infer.js";

export const model = JSON.parse(byId("model").textContent);
const cards = model.states.map((states) => states.length);
export const everyone = [...cards.keys()];
export const linksOf = cards.map(() => []);
for (const link of model.links) {
  link.unstable = link.frequency !== null && link.frequency < model.stable;
  for (const end of link.ends) linksOf[end].push(link);
}

// Each rule is a question, its filter, and the filter's states that skip it.
const rulesOf = cards.map(() => []);
for (const [question, ...rule] of model.skips ?? []) rulesOf[question].push(rule);

// The evidence, and that these questions apply.
function amongAsked(known, questions) {
  const narrowed = new Map(known);
  for (const [filter, skipping] of questions.flatMap((question) => rulesOf[question])) {
    const allowed = [...(narrowed.get(filter) ?? model.states[filter].keys())];
    narrowed.set(filter, new Set(allowed.filter((state) => !skipping.includes(state))));
  }
  return narrowed;
}

// A question's posterior is among those asked, and all zeros if it cannot apply. Those with the same rules share a pass.
function keepingRules(propagate) {
  return (known) => {
    const implied = amongAsked(known, [...known.keys()]);
    const answer = propagate(implied);
    const passes = new Map();
    for (const question of everyone.filter((each) => answer.posteriors && rulesOf[each].length)) {
      const key = JSON.stringify(rulesOf[question]);
      if (!passes.has(key)) passes.set(key, propagate(amongAsked(implied, [question])).posteriors);
      answer.posteriors[question] = passes.get(key)?.[question] ?? new Float64Array(cards[question]);
    }
    return answer;
  };
}

export const infer = model.forest && keepingRules(compile(cards, model.forest));
// For each variable that is known, the set of its allowed states.
export const evidence = new Map();
export const priors = infer
  ? infer(evidence).posteriors
  : model.marginals && cards.map((count) => model.marginals.splice(0, count));
// Impossible evidence has no posteriors.
export const belief = { posteriors: priors, logEvidence: 0 };
