// The page's state: the evidence, the chosen variable or link, and the search.

import { linkDetails, linkList, overview } from "./details.js";
import { button, byId, count, element, isolate, percent } from "./elements.js";
import { compile } from "./infer.js";
import { viewport } from "./viewport.js";

const FIRST_CARDS = 24;
const CARDS_A_CLICK = 1200;
const FIRST_STATES = 8;
const MOST_STATES = 16;
const MOST_HITS = 8;
const MOST_MOVED = 4;

const model = JSON.parse(byId("model").textContent);
const cards = model.states.map((states) => states.length);
const everyone = [...cards.keys()];
const linksOf = cards.map(() => []);
for (const link of model.links) {
  link.unstable = link.frequency !== null && link.frequency < model.stable;
  for (const end of link.ends) linksOf[end].push(link);
}
const infer = model.forest && compile(cards, model.forest);
const evidence = new Map();
const priors = infer ? infer(evidence).posteriors : model.marginals && cards.map((n) => model.marginals.splice(0, n));
const picture = viewport(model.names, linksOf, show);
let posteriors = priors;

const statesOf = (row) => row.dataset.states.split(" ").map(Number);
const shareOf = (table, states) => states.reduce((sum, state) => sum + table[state], 0);

function paint(within) {
  for (const row of within.querySelectorAll(".share")) {
    const [variable, states] = [Number(row.dataset.variable), statesOf(row)];
    const probability = posteriors && shareOf(posteriors[variable], states);
    row.dataset.p = probability ?? "";
    row.style.setProperty("--share", probability ?? 0);
    row.lastChild.textContent = posteriors ? percent(probability) : "–";
    if (row.matches("button.state")) row.setAttribute("aria-pressed", evidence.get(variable)?.has(states[0]) ?? false);
  }
}

function toggle(variable, state, several) {
  const had = evidence.get(variable) ?? new Set();
  const allowed = new Set(several || had.has(state) ? had : []);
  if (!allowed.delete(state)) allowed.add(state);
  if (allowed.size) evidence.set(variable, allowed);
  else evidence.delete(variable);
  update();
}

// A bar for one state, or for several together.
function shareRow(variable, states, style, label, onClick) {
  const attributes = { class: `row share ${style}`, "data-variable": variable, "data-states": states.join(" ") };
  const parts = ["label", "bar", "value"].map((name) => element("span", { class: name }));
  parts[0].append(isolate(label));
  const row = onClick ? button(attributes, onClick, ...parts) : element("div", attributes, ...parts);
  row.style.setProperty("--prior", shareOf(priors[variable], states));
  return row;
}

// A long list starts with its likeliest states, in their own order, and one bar for all the others.
function distribution(variable) {
  const list = element("div", { role: "group", "aria-label": model.names[variable] });
  if (!priors) return list;
  const fill = (shown, ...more) => {
    list.replaceChildren();
    for (const state of shown) {
      const choose = infer && ((event) => toggle(variable, state, event.shiftKey));
      list.append(shareRow(variable, [state], "state", model.states[variable][state], choose));
    }
    list.append(...more);
    paint(list);
    return list;
  };
  const states = [...priors[variable].keys()];
  if (states.length <= MOST_STATES) return fill(states);
  const ranked = [...states].sort((a, b) => priors[variable][b] - priors[variable][a]);
  const [first, rest] = [ranked.slice(0, FIRST_STATES).sort((a, b) => a - b), ranked.slice(FIRST_STATES)];
  const expand = () => fill(states).querySelector("button")?.focus();
  return fill(first, shareRow(variable, rest, "rest", `Show ${count(rest.length)} more states`, expand));
}

function variableDetails(variable) {
  const links = linksOf[variable];
  return [
    element("h2", {}, isolate(model.names[variable])),
    distribution(variable),
    element(
      "h3",
      {},
      links.length ? `${count(links.length)} neighbour${links.length > 1 ? "s" : ""}` : "No neighbours",
    ),
    element("p", { class: "note" }, `${links.length ? "Given these, no" : "No"} other variable tells about it.`),
    linkList(model, links, goTo, variable),
  ];
}

function show(chosen) {
  const link = chosen.length === 2 && linksOf[chosen[0]].find((each) => each.ends.includes(chosen[1]));
  const parts = link
    ? linkDetails(model, link, goTo)
    : chosen.length
      ? variableDetails(chosen[0])
      : overview(model, goTo);
  const back = chosen.length ? [button({ class: "close", "aria-label": "Choose nothing" }, () => goTo([]), "×")] : [];
  byId("details").replaceChildren(...back, ...parts);
  byId("details").scrollTop = 0;
  picture.light(chosen);
}

// The button that was pressed may be gone, so the keyboard's place moves to the panel.
function goTo(chosen) {
  show(chosen);
  byId("details").focus();
}

const nameButton = (variable, style) =>
  button({ class: style }, () => goTo([variable]), isolate(model.names[variable]));

function chance(log) {
  if (log > Math.log(0.001)) return percent(Math.exp(log));
  return log > -20 ? `1 in ${count(Number(Math.exp(-log).toPrecision(2)))}` : `1 in 10^${Math.round(-log / Math.LN10)}`;
}

function movedMost() {
  const shift = (v) => posteriors[v].reduce((sum, p, state) => sum + Math.abs(p - priors[v][state]), 0);
  const shifts = everyone.map((variable) => (evidence.has(variable) ? 0 : shift(variable)));
  const moved = everyone.filter((variable) => shifts[variable] > 0.002).sort((a, b) => shifts[b] - shifts[a]);
  const names = moved.slice(0, MOST_MOVED).map((variable) => nameButton(variable, "name"));
  return names.length ? [element("span", { class: "moved" }, "Moved most:", ...names)] : [];
}

function update() {
  const answer = infer(evidence);
  posteriors = answer.posteriors;
  const forget = (variables) => () => {
    for (const variable of variables) evidence.delete(variable);
    update();
    // The button that was pressed is gone, and the keyboard needs a place.
    (byId("clear") ?? byId("details")).focus({ preventScroll: true });
  };
  const chips = [...evidence].map(([variable, allowed]) => {
    const states = [...allowed].flatMap((state) => [" or ", isolate(model.states[variable][state])]).slice(1);
    const text = [isolate(model.names[variable]), " = ", ...states, " ×"];
    return button({ class: "chip", title: "Forget this" }, forget([variable]), ...text);
  });
  const verdict = posteriors
    ? [element("span", {}, `Chance of this: ${chance(answer.logEvidence)}`), ...movedMost()]
    : [element("strong", { class: "warning" }, "This evidence is impossible in the model. Remove some of it.")];
  const clear = button({ id: "clear" }, forget([...evidence.keys()]), "Clear");
  byId("evidence").replaceChildren(...(evidence.size ? [clear, ...chips, ...verdict] : []));
  byId("evidence").dataset.logEvidence = answer.logEvidence;
  document.body.classList.toggle("conditioned", evidence.size > 0);
  picture.mark("known", (variable) => evidence.has(variable));
  paint(document);
}

function addCards(most) {
  const start = byId("variables").children.length;
  for (const variable of everyone.slice(start, start + most)) {
    byId("variables").append(
      element("div", {}, element("h3", {}, nameButton(variable, "name")), distribution(variable)),
    );
  }
  const left = Math.max(everyone.length - start - most, 0);
  byId("more").hidden = !left;
  byId("more").textContent = `Show ${count(Math.min(left, CARDS_A_CLICK))} more variables`;
}

// Shorter names come first, so that a whole name finds itself.
function search() {
  const wanted = byId("search").value.trim().toLowerCase();
  const hits = everyone.filter((variable) => wanted && model.names[variable].toLowerCase().includes(wanted));
  hits.sort((a, b) => model.names[a].length - model.names[b].length);
  const rest = hits.length > MOST_HITS ? `and ${count(hits.length - MOST_HITS)} more` : "";
  const buttons = hits.slice(0, MOST_HITS).map((variable) => nameButton(variable, "chip"));
  byId("hits").replaceChildren(
    ...(wanted ? [...buttons, hits.length ? rest : "No variable has that in its name."] : []),
  );
  const marked = new Set(hits);
  picture.mark("hit", (variable) => marked.has(variable));
  return hits;
}

byId("search").addEventListener("input", search);
byId("search").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !search().length) return;
  event.preventDefault();
  goTo([search()[0]]);
});
byId("more").addEventListener("click", () => addCards(CARDS_A_CLICK));
if (priors) addCards(everyone.length > 2 * FIRST_CARDS ? FIRST_CARDS : everyone.length);
show([]);
