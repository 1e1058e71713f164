// What the panel beside the picture says about variables and links.

import { button, count, element, isolate } from "./elements.js";
import { linksOf, model } from "./model.js";
import { equals, goesWith, higherState, labelOf, markOf, nameOf, whereSkipped } from "./names.js";
import { pairTable } from "./pairs.js";

const STRONGEST_SHOWN = 10;

const nats = (link) => (link.nats < 0.001 ? "<0.001" : link.nats.toFixed(3));
// Links are ranked by their effects or, in a model that never saw rows, by their information.
const byEffect = () => model.links[0]?.size !== undefined;
const size = (link) => link?.size ?? link?.nats;
const effectAlone = (link) => link.effect?.split(" ")[0] ?? "";
// Rounded down, so that a link in doubt never shows the figure of a sure one.
const hundredths = (share) => Math.floor(100 * share + 1e-9);
const paragraph = (...parts) => element("p", {}, ...parts);
const note = (...parts) => element("p", { class: "note" }, ...parts);

function sizeText(link) {
  if (byEffect()) return effectAlone(link);
  return link.nats === undefined ? "" : nats(link);
}

const columnTitles = (left, right) =>
  element("div", { class: "titles" }, element("span", {}, left), element("span", {}, right));

// Beside a sign, a variable of two states is named with the state that the sign is for.
function endName(link, end) {
  const state = link.sign && higherState(end);
  return [nameOf(end), ...(state ? [element("small", {}, equals(state), isolate(state))] : [])];
}

// A button for each link. Seen from a variable, a link is named by its other end.
function linkList(links, choose, from) {
  const strongest = size(links[0]) || 1;
  const rows = links.map((link) => {
    const shown = link.ends.filter((end) => end !== from);
    const bar = element("span", { class: "bar" });
    bar.style.setProperty("--line", model.look.colours[link.sign ?? ""]);
    bar.style.setProperty("--share", (size(link) ?? 0) / strongest);
    const label = element("span", { class: "label" }, ...endName(link, shown[0]));
    if (from === undefined) label.append(markOf(link), ...endName(link, shown[1]));
    else if (link.head !== undefined) label.prepend(link.head === from ? "from " : "to ");
    if (link.effect && !byEffect()) label.append(element("small", { class: "effect" }, ` ${effectAlone(link)}`));
    if (link.doubtful) label.append(" ", element("small", { class: "doubt" }, "in doubt"));
    label.append(...shown.flatMap(labelOf));
    const value = element("span", { class: "value" }, sizeText(link));
    const ends = from === undefined ? link.ends : [from, ...shown];
    return button({ class: "row" }, () => choose(ends), label, bar, value);
  });
  const measure = byEffect() ? "partial correlation" : "shared information, nats";
  const titles = columnTitles(from === undefined ? "link" : "neighbour", measure);
  return element("div", { class: "links" }, ...(size(links[0]) === undefined ? [] : [titles]), ...rows);
}

export function overview(choose) {
  if (!model.links.length) return [element("h2", {}, "No links"), paragraph("The model links no two variables.")];
  const title = size(model.links[0]) === undefined ? "Some links" : "Strongest links";
  const scale = byEffect()
    ? `A link's size is its partial correlation, given ${model.conditions}: 0 is none, and 1 or −1 is the most.`
    : "A link's size is its mutual information: 0 is none, and a copy of a fair coin shares 0.693 nats.";
  return [
    element("h2", {}, title),
    note(element("span", { class: "howto" }, "Choose a variable or a link. "), scale),
    linkList(model.links.slice(0, STRONGEST_SHOWN), choose),
  ];
}

function neighbourClaims(variable) {
  const links = linksOf[variable];
  const known = model.arrows ? "these and its children's other parents are known" : "these are known";
  const claims = [
    links.length
      ? `In this model, once ${known}, the other variables add nothing about it.`
      : "This model links it to no other variable.",
  ];
  if (model.learned) claims.push(" A weak dependence may have earned no link.");
  if (links.length && variable in model.explained)
    claims.push(` Its neighbours explain ${Math.round(100 * model.explained[variable])}% of its variance.`);
  const state = links.some((link) => link.sign) && higherState(variable);
  if (state) claims.push(" A plus goes with ", element("strong", {}, isolate(state)), ".");
  return claims;
}

export function variableDetails(variable, states, choose) {
  const links = linksOf[variable];
  const title = links.length ? `${count(links.length)} neighbour${links.length > 1 ? "s" : ""}` : "No neighbours";
  return [
    element("h2", {}, nameOf(variable)),
    ...labelOf(variable),
    ...(states.children.length ? [columnTitles("state", "probability"), states] : []),
    element("h3", {}, title),
    note(...neighbourClaims(variable)),
    linkList(links, choose, variable),
  ];
}

function directLink(link) {
  if (!link.effect) return [];
  const parts = [`Holding fixed ${model.conditions}, `];
  if (link.noTrend) parts.push("they depend on each other, but with no steady trend");
  else if (link.sign) parts.push(...goesWith(link.ends, link.sign === "+"));
  else parts.push("they depend on each other; there is no sign, since one has no order");
  const [figure, interval] = link.effect.split(" (");
  parts.push(`. The partial correlation is ${figure}${interval ? ` (95% interval ${interval}` : ""}.`);
  if (link.maybeNone) parts.push(" That may be chance.");
  return [element("h3", {}, "The direct link (partial)"), element("p", { class: "partial" }, ...parts)];
}

function pairAlone(link) {
  const parts = [];
  const plain = Number(link.plain);
  if (/^[+-]/.test(link.plain)) {
    const way = plain ? goesWith(link.ends, plain > 0) : ["they show no trend"];
    parts.push("Holding nothing fixed, ", ...way, ". ");
  }
  if (link.plain) parts.push(`The plain correlation is ${link.plain}. `);
  if (link.sign && plain && plain > 0 !== (link.sign === "+"))
    parts.push("The two signs differ because other variables push the pair the other way. ");
  if (link.nats !== undefined) parts.push(`They share ${nats(link)} nats of information.`);
  return [element("h3", {}, "The pair alone (marginal)"), element("p", { class: "marginal" }, ...parts)];
}

function sureness(link) {
  const sentences = [];
  if (link.doubtful) sentences.push("This link is in doubt.");
  if (link.probability !== undefined)
    sentences.push(`The probability that there is a link is ${(hundredths(link.probability) / 100).toFixed(2)}.`);
  if (link.frequency !== undefined) {
    const verdict = link.frequency < model.stable ? "unstable" : "stable";
    sentences.push(`It is ${verdict}: it was found in ${hundredths(link.frequency)}% of resamples.`);
  }
  if (model.arrows && link.head === undefined) sentences.push("The rows cannot tell its direction.");
  return sentences.length ? [paragraph(sentences.join(" "))] : [];
}

export function linkDetails(link, choose) {
  const ends = link.head === link.ends[0] ? [link.ends[1], link.ends[0]] : link.ends;
  const [first, second] = ends.map((end) => button({ class: "name" }, () => choose([end]), nameOf(end)));
  const labelled = (end) => element("small", { class: "about" }, nameOf(end), ": ", isolate(model.labels[end]));
  const skipped = (end) => note(nameOf(end), " is not asked where ", isolate(whereSkipped(end)), ".");
  return [
    element("h2", {}, first, markOf(link, ends[0]), second),
    ...ends.filter((end) => end in model.labels).map(labelled),
    ...sureness(link),
    ...ends.filter(whereSkipped).map(skipped),
    ...directLink(link),
    ...pairAlone(link),
    ...pairTable(link),
  ];
}
