// A pair's table, against what independence would give.

import { count, element, isolate, percent } from "./elements.js";
import { model } from "./model.js";

const NOTABLE_RATIO = 1.1;
const DEEPEST_GAP = 0.12;
const MOST_NARROW_COLUMNS = 6;
const MOST_CELLS_IN_PERCENT = 40;

// In a large table most cells are under a thousandth.
const isLarge = (link) => link.table.length > MOST_CELLS_IN_PERCENT;
const perTenThousand = (share) => (share > 0 && share < 5e-5 ? "<1" : count(Math.round(1e4 * share)));

function pairCell(joint, expected, spell) {
  const ratio = joint / expected;
  const visible = Math.abs(joint - expected) >= 0.001;
  const sign = visible && ratio > NOTABLE_RATIO ? "▲" : visible && ratio < 1 / NOTABLE_RATIO ? "▼" : "";
  const cell = element(
    "td",
    { class: ratio > 1 ? "more" : "less", "data-p": joint, "data-independent": expected },
    element("span", {}, sign, spell(joint)),
    element("small", {}, spell(expected)),
  );
  // The gap between square roots keeps a rare cell pale, however large its ratio.
  cell.style.setProperty("--depth", Math.min(Math.abs(Math.sqrt(joint) - Math.sqrt(expected)) / DEEPEST_GAP, 1));
  return cell;
}

function pairCells(link) {
  const [a, b] = link.ends;
  // The variable with more states goes down the side, where there is room.
  const [down, across] = model.states[a].length >= model.states[b].length ? [a, b] : [b, a];
  const cell = (i, j) => link.table[i * model.states[b].length + j];
  const joint = model.states[down].map((_, i) =>
    model.states[across].map((_, j) => (down === a ? cell(i, j) : cell(j, i))),
  );
  const total = (values) => values.reduce((sum, value) => sum + value);
  const columnTotals = model.states[across].map((_, j) => total(joint.map((row) => row[j])));
  const heading = (scope, text, more) => element("th", { scope, ...more }, isolate(text));
  const spell = isLarge(link) ? perTenThousand : percent;
  const rows = joint.map((row, i) => {
    const cells = row.map((value, j) => pairCell(value, total(row) * columnTotals[j], spell));
    return element("tr", {}, heading("row", model.states[down][i]), ...cells);
  });
  const over = heading("colgroup", model.names[across], { colspan: columnTotals.length, class: "name" });
  const labels = model.states[across].map((state) => heading("col", state));
  const head = element(
    "thead",
    {},
    element("tr", {}, element("td"), over),
    element("tr", {}, heading("col", model.names[down], { class: "name" }), ...labels),
  );
  const style = labels.length > MOST_NARROW_COLUMNS ? "pair broad" : "pair";
  const table = element("table", { class: style }, head, element("tbody", {}, ...rows));
  return element("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": "The pair's table" }, table);
}

export function pairTable(link) {
  const note = (text) => element("p", { class: "note" }, text);
  if (link.table === null) return [note("The two never apply together, so they have no table.")];
  if (!link.table) {
    const cells = count(model.states[link.ends[0]].length * model.states[link.ends[1]].length);
    return [note(`This page has no room for their table of ${cells} cells.`)];
  }
  const among = link.ends.some((end) => model.skips.questions[end]) ? ", among those asked" : "";
  const key =
    `The marginal table: each cell has its share${isLarge(link) ? " of 10,000 rows" : ""} in the model${among}, with ` +
    "no evidence set, and below it the share that independence would give. Blue ▲ is more than that, and orange ▼ less.";
  const unheld = link.unheld ? " The model's tables had no room for this link, so they hold only part of it." : "";
  return [note(key + unheld), pairCells(link)];
}
