// Skip rules, as the library keeps them: that a question applies is evidence on its filters.

// The share of a bin that none of the cuts covers.
function uncovered(cuts) {
  let reached = 0;
  let share = 0;
  for (const [from, to] of cuts.sort(([a], [b]) => a - b)) {
    share += Math.max(from - reached, 0);
    reached = Math.max(reached, to);
  }
  return share + 1 - reached;
}

// The likelihood of each state of a filter, for those whom none of its rules skips. `stated` is what is known of it.
function unskipped(rules, stated) {
  return rules[0].kept.map((_, state) =>
    !stated && rules[0].cuts
      ? uncovered(rules.map((rule) => rule.cuts[state]))
      : rules.reduce((share, rule) => share * rule.kept[state], stated ? stated[state] : 1),
  );
}

// Returns a function like `propagate`, in which a question's posterior is among those asked, and all zeros if it
// cannot apply. Questions with the same rules share a pass.
export function keepingRules(propagate, { rules, questions }) {
  const rulesOf = (variables) => new Set(variables.flatMap((variable) => questions[variable] ?? []));

  function amongAsked(stated, positions) {
    const applying = [...positions].map((at) => rules[at]);
    const evidence = new Map(stated);
    for (const filter of new Set(applying.map((rule) => rule.filter))) {
      const own = applying.filter((rule) => rule.filter === filter);
      evidence.set(filter, unskipped(own, stated.get(filter)));
    }
    return evidence;
  }

  return (stated) => {
    const passes = new Map();
    const pass = (asked) => {
      const evidence = amongAsked(stated, rulesOf([...stated.keys(), ...asked]));
      const key = JSON.stringify([...evidence].sort(([a], [b]) => a - b));
      if (!passes.has(key)) passes.set(key, propagate(evidence));
      return passes.get(key);
    };
    const { logEvidence, posteriors } = pass([]);
    const whereAsked = (table, variable) =>
      questions[variable] ? (pass([variable]).posteriors?.[variable] ?? table.map(() => 0)) : table;
    return { logEvidence, posteriors: posteriors?.map(whereAsked) ?? null };
  };
}
