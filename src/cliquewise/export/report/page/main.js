// Joins the parts of the page, and fills the panel for the chosen variable or link.

import { followHistory } from "./address.js";
import { linkDetails, overview, variableDetails } from "./details.js";
import { distribution } from "./distributions.js";
import { button, byId, count, element } from "./elements.js";
import { evidenceBar } from "./evidence.js";
import { everyone, evidence, linkBetween, model, priors } from "./model.js";
import { labelOf, nameOf } from "./names.js";
import { networkPicture } from "./picture.js";
import { searchBox } from "./search.js";
import { linkSliders } from "./sliders.js";

const FIRST_CARDS = 24;
const CARDS_A_CLICK = 1200;

const panel = byId("details");
const nameButton = (variable, style) =>
  button({ class: style, title: model.labels[variable] ?? "" }, () => goTo([variable]), nameOf(variable));
const picture = networkPicture((chosen) => choose(chosen));
const { toggle, read } = evidenceBar(nameButton, () => picture.mark("known", (variable) => evidence.has(variable)));
const choose = followHistory(show, read);

function show(chosen) {
  const link = chosen.length === 2 && linkBetween(...chosen);
  const parts = link
    ? linkDetails(link, goTo)
    : chosen.length
      ? variableDetails(chosen[0], distribution(chosen[0], toggle), goTo)
      : overview(goTo);
  const back = chosen.length ? [button({ class: "close", "aria-label": "Choose nothing" }, () => goTo([]), "×")] : [];
  panel.replaceChildren(...back, ...parts);
  panel.scrollTop = 0;
  picture.light(chosen);
  const isBelow = panel.getBoundingClientRect().top >= byId("graph").getBoundingClientRect().bottom;
  if (chosen.length && isBelow) panel.scrollIntoView({ block: "nearest" });
}

// The button that was pressed may be gone, so the keyboard's place moves to the panel.
function goTo(chosen) {
  choose(chosen);
  panel.focus({ preventScroll: !chosen.length });
}

function addCards(most) {
  const start = byId("variables").children.length;
  for (const variable of everyone.slice(start, start + most)) {
    const heading = element("h3", {}, nameButton(variable, "name"), ...labelOf(variable));
    byId("variables").append(element("div", {}, heading, distribution(variable, toggle)));
  }
  const left = Math.max(everyone.length - start - most, 0);
  byId("more").hidden = !left;
  byId("more").textContent = `Show ${count(Math.min(left, CARDS_A_CLICK))} more variables`;
  byId("unprinted").textContent = left ? `${count(left)} more variables are not shown.` : "";
}

searchBox(nameButton, (hits) => picture.mark("hit", (variable) => hits.has(variable)));
byId("more").addEventListener("click", () => addCards(CARDS_A_CLICK));
if (priors) addCards(everyone.length > 2 * FIRST_CARDS ? FIRST_CARDS : everyone.length);
linkSliders(picture.hide);
