// Exact posteriors on a junction forest. The upward pass is in logarithms, so that no evidence underflows.

function decodeFloats(text) {
  const letters = atob(text);
  const bytes = new DataView(new ArrayBuffer(letters.length));
  for (let at = 0; at < letters.length; at++) bytes.setUint8(at, letters.charCodeAt(at));
  return Float64Array.from({ length: letters.length / 8 }, (_, at) => bytes.getFloat64(8 * at, true));
}

// For each cell of a table over `scope`, its cell in the table over `part`. The last axis runs fastest.
function projection(cards, scope, part) {
  const strides = new Map();
  part.reduceRight((stride, member) => {
    strides.set(member, stride);
    return stride * cards[member];
  }, 1);
  const cells = new Int32Array(scope.reduce((size, member) => size * cards[member], 1));
  scope.reduceRight((filled, member) => {
    const stride = strides.get(member) ?? 0;
    for (let at = filled; at < filled * cards[member]; at++) cells[at] = cells[at - filled] + stride;
    return filled * cards[member];
  }, 1);
  return cells;
}

function logSum(logs) {
  const peak = logs.reduce((a, b) => Math.max(a, b));
  return peak === -Infinity ? peak : peak + Math.log(logs.reduce((sum, log) => sum + Math.exp(log - peak), 0));
}

function addTo(cards, table, scope, part, factor) {
  const cells = projection(cards, scope, part);
  for (let at = 0; at < table.length; at++) table[at] += factor[cells[at]];
}

function blank(cards, scope) {
  return new Float64Array(scope.reduce((size, member) => size * cards[member], 1));
}

// Scale each column of a table with a row for each of the child's states, so that it sums to `total`.
function normalise(table, states, total) {
  const columns = table.length / states;
  const sums = new Float64Array(columns);
  for (let at = 0; at < table.length; at++) sums[at % columns] += table[at];
  for (let at = 0; at < table.length; at++) table[at] *= total / sums[at % columns];
}

// An effect may list the only joint states of its parents that add anything.
function logitsOf(cards, child, { parents, logits, states }) {
  if (!states) return logits;
  const table = blank(cards, [child, ...parents]);
  const columns = table.length / cards[child];
  for (const [at, logit] of logits.entries()) {
    table[Math.floor(at / states.length) * columns + states[at % states.length]] = logit;
  }
  return table;
}

// ln P(child | parents) from its terms, with the child first.
function logConditional(cards, child, { parents, effects = [], products = [], floor = 0, blend }) {
  const family = [child, ...parents];
  const table = blank(cards, family);
  for (const effect of effects) {
    addTo(cards, table, family, [child, ...effect.parents], logitsOf(cards, child, effect));
  }
  for (const { parents: pair, scores, slopes } of products) {
    const logits = slopes.flatMap((slope) => scores[0].flatMap((a) => scores[1].map((b) => slope * a * b)));
    addTo(cards, table, family, [child, ...pair], logits);
  }
  const states = cards[child];
  const columns = table.length / states;
  const peaks = new Float64Array(columns).fill(-Infinity);
  for (let at = 0; at < table.length; at++) peaks[at % columns] = Math.max(peaks[at % columns], table[at]);
  for (let at = 0; at < table.length; at++) table[at] = Math.exp(table[at] - peaks[at % columns]);
  normalise(table, states, 1 - floor);
  for (let at = 0; at < table.length; at++) table[at] = (table[at] + floor / states) * (blend?.size ?? 1);
  if (blend) {
    for (const [place, cell] of blend.cells.entries()) table[cell] += blend.counts[place];
    normalise(table, states, 1);
  }
  return table.map(Math.log);
}

// Each clique's table of logarithms: from its terms if it has them, or else the next of those that are stored.
function cliqueTables(cards, scopes, { residuals, logTable, terms = {} }) {
  const stored = decodeFloats(logTable);
  let end = 0;
  return scopes.map((scope, clique) => {
    const table = blank(cards, scope);
    if (terms[clique]) {
      for (const [place, child] of residuals[clique].entries()) {
        const conditional = terms[clique][place];
        addTo(cards, table, scope, [child, ...conditional.parents], logConditional(cards, child, conditional));
      }
    } else {
      table.set(stored.subarray(end, end + table.length));
      end += table.length;
    }
    return table;
  });
}

// Returns a function from evidence, which maps a variable to the likelihood of each state, to every posterior and
// the logarithm of the evidence's probability. Impossible evidence has no posteriors.
export function compile(cards, forest) {
  const { separators, residuals, parents } = forest;
  const size = (members) => members.reduce((cells, member) => cells * cards[member], 1);
  const scopes = separators.map((separator, clique) => [...separator, ...residuals[clique]]);
  const logTables = cliqueTables(cards, scopes, forest);

  function multiply(logs, clique, part, factor) {
    addTo(cards, logs, scopes[clique], part, factor);
  }

  function margin(table, clique, part) {
    const cells = projection(cards, scopes[clique], part);
    const sums = new Float64Array(size(part));
    for (let at = 0; at < table.length; at++) sums[cells[at]] += table[at];
    return sums;
  }

  return (evidence) => {
    const tables = logTables.map((table) => table.slice());
    const messages = [];
    let logEvidence = 0;
    for (let clique = scopes.length - 1; clique >= 0; clique--) {
      const logs = tables[clique];
      for (const member of residuals[clique].filter((each) => evidence.has(each))) {
        multiply(logs, clique, [member], evidence.get(member).map(Math.log));
      }
      const length = size(residuals[clique]);
      const rowSum = (_, row) => logSum(logs.subarray(row * length, (row + 1) * length));
      messages[clique] = Float64Array.from({ length: logs.length / length }, rowSum);
      if (parents[clique] < 0) logEvidence += messages[clique][0];
      else multiply(tables[parents[clique]], parents[clique], separators[clique], messages[clique]);
    }
    if (logEvidence === -Infinity) return { logEvidence, posteriors: null };

    // Going down, each table of logarithms becomes its clique's posterior.
    const posteriors = [];
    tables.forEach((table, clique) => {
      const above = parents[clique] < 0 ? [1] : margin(tables[parents[clique]], parents[clique], separators[clique]);
      const length = size(residuals[clique]);
      for (let at = 0; at < table.length; at++) {
        const row = Math.floor(at / length);
        table[at] = above[row] > 0 ? above[row] * Math.exp(table[at] - messages[clique][row]) : 0;
      }
      for (const member of residuals[clique]) {
        const sums = margin(table, clique, [member]);
        const total = sums.reduce((a, b) => a + b);
        posteriors[member] = sums.map((sum) => sum / total);
      }
    });
    return { logEvidence, posteriors };
  };
}
