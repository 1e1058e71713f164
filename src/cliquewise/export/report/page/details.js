// What the panel beside the picture says about variables and links.

import { button, count, element, isolate, percent } from "./elements.js";
import { linksOf, model } from "./model.js";

const STRONGEST_SHOWN = 10;
const NOTABLE_RATIO = 1.1;
const DEEPEST_GAP = 0.12;
const MOST_NARROW_COLUMNS = 5;
const MOST_CELLS_IN_PERCENT = 40;

const nats = (link) => (link.nats < 0.001 ? "<0.001" : link.nats.toFixed(3));
// Links are ranked by their effects or, in a model that never saw rows, by their information.
const byEffect = () => model.links[0]?.size !== undefined;
const size = (link) => link?.size ?? link?.nats;
const effectAlone = (link) => link.effect?.split(" ")[0] ?? "";

function sizeText(link) {
  if (byEffect()) return effectAlone(link);
  return link.nats === undefined ? "" : nats(link);
}

const found = (link) => `${Math.floor(100 * link.frequency + 1e-9)}%`;

const columnTitles = (left, right) =>
  element("div", { class: "titles" }, element("span", {}, left), element("span", {}, right));

// A button for each link. Seen from a variable, a link is named by its other end.
function linkList(links, choose, from) {
  const strongest = size(links[0]) || 1;
  const rows = links.map((link) => {
    const [first, second] = link.ends.filter((end) => end !== from).map((end) => isolate(model.names[end]));
    const bar = element("span", { class: "bar" });
    bar.style.setProperty("--share", (size(link) ?? 0) / strongest);
    const label = element("span", { class: "label" }, first, ...(second ? [" – ", second] : []));
    if (link.effect && !byEffect()) label.append(element("small", { class: "effect" }, ` ${effectAlone(link)}`));
    if (link.unstable) label.append(element("small", {}, ` unstable: found ${found(link)}`));
    const value = element("span", { class: "value" }, sizeText(link));
    const ends = from === undefined ? link.ends : [from, link.ends.find((end) => end !== from)];
    return button({ class: "row" }, () => choose(ends), label, bar, value);
  });
  const measure = byEffect() ? "partial correlation" : "shared information, nats";
  const titles = columnTitles(from === undefined ? "link" : "neighbour", measure);
  return element("div", { class: "links" }, ...(size(links[0]) === undefined ? [] : [titles]), ...rows);
}

export function overview(choose) {
  if (!model.links.length)
    return [element("h2", {}, "No links"), element("p", {}, "The model links no two variables.")];
  const title = size(model.links[0]) === undefined ? "Some links" : "Strongest links";
  const scale = byEffect()
    ? `Strength is the partial correlation, given ${model.conditions}: 0 is none, and 1 or −1 is the most.`
    : "Strength is mutual information: 0 is none, and a copy of a fair coin shares 0.693 nats.";
  return [
    element("h2", {}, title),
    element("p", { class: "note" }, `Choose a variable or a link. ${scale}`),
    linkList(model.links.slice(0, STRONGEST_SHOWN), choose),
  ];
}

export function variableDetails(variable, states, choose) {
  const links = linksOf[variable];
  const title = links.length ? `${count(links.length)} neighbour${links.length > 1 ? "s" : ""}` : "No neighbours";
  const claim = links.length
    ? "In this model, once these are known, the other variables add nothing about it."
    : "This model links it to no other variable.";
  return [
    element("h2", {}, isolate(model.names[variable])),
    ...(states.children.length ? [columnTitles("state", "probability"), states] : []),
    element("h3", {}, title),
    element("p", { class: "note" }, claim, model.learned ? " A weak dependence may have earned no link." : ""),
    linkList(links, choose, variable),
  ];
}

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

function pairTable(link) {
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

export function linkDetails(link, choose) {
  const [first, second] = link.ends.map((end) =>
    button({ class: "name" }, () => choose([end]), isolate(model.names[end])),
  );
  const strength = link.nats === undefined ? "" : `They share ${nats(link)} nats of information. `;
  const stability =
    link.frequency === null
      ? ""
      : `The link is ${link.unstable ? "unstable" : "stable"}: it was found in ${found(link)} of resamples.`;
  const effect = link.effect ? `Given ${model.conditions}, their partial correlation is ${link.effect}. ` : "";
  const higher = link.higher ? `${link.higher} ` : "";
  const parts = [element("h2", {}, first, " – ", second), element("p", {}, effect, higher, strength, stability)];
  if (!link.table) {
    const cells = count(model.states[link.ends[0]].length * model.states[link.ends[1]].length);
    return [...parts, element("p", { class: "note" }, `This page has no room for their table of ${cells} cells.`)];
  }
  const key =
    `Each cell has its share${isLarge(link) ? " of 10,000 rows" : ""} in the model, with no evidence set, and below ` +
    "it the share that independence would give. Blue ▲ is more than that, and orange ▼ less.";
  return [...parts, element("p", { class: "note" }, key), pairTable(link)];
}
