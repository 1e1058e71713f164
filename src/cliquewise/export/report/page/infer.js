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

// Returns a function from evidence, which maps a variable to its set of allowed states, to every posterior and
// the logarithm of the evidence's probability. Impossible evidence has no posteriors.
export function compile(cards, { separators, residuals, parents, logTable }) {
  const size = (members) => members.reduce((cells, member) => cells * cards[member], 1);
  const scopes = separators.map((separator, clique) => [...separator, ...residuals[clique]]);
  const allLogs = decodeFloats(logTable);

  function multiply(logs, clique, part, factor) {
    const cells = projection(cards, scopes[clique], part);
    for (let at = 0; at < logs.length; at++) logs[at] += factor[cells[at]];
  }

  function margin(table, clique, part) {
    const cells = projection(cards, scopes[clique], part);
    const sums = new Float64Array(size(part));
    for (let at = 0; at < table.length; at++) sums[cells[at]] += table[at];
    return sums;
  }

  return (evidence) => {
    let end = 0;
    const tables = scopes.map((scope) => {
      end += size(scope);
      return allLogs.slice(end - size(scope), end);
    });
    const messages = [];
    let logEvidence = 0;
    for (let clique = scopes.length - 1; clique >= 0; clique--) {
      const logs = tables[clique];
      for (const member of residuals[clique].filter((each) => evidence.has(each))) {
        const allowed = (_, state) => (evidence.get(member).has(state) ? 0 : -Infinity);
        multiply(logs, clique, [member], Float64Array.from({ length: cards[member] }, allowed));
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
