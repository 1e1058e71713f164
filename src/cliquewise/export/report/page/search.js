// The search box.

import { button, byId, count } from "./elements.js";
import { everyone, model } from "./model.js";
import { labelOf } from "./names.js";

const MOST_HITS = 8;

// Case, accents and the marks between words make no difference.
const wordsOf = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase()
    .match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];

// A name that holds the text as it was typed comes first, and then a shorter one, so that a whole name finds itself.
// Labels come after names.
function matches(text) {
  const [typed, words] = [text.toLowerCase(), wordsOf(text)];
  const holdsWords = (line) => words.length && words.every((word) => wordsOf(line).join("").includes(word));
  const rank = model.names.map((name, variable) => {
    if (name.toLowerCase().includes(typed)) return name === text ? 1 : 2;
    if (holdsWords(name)) return 3;
    const label = model.labels[variable] ?? "";
    if (label.toLowerCase().includes(typed)) return 4;
    return holdsWords(label) ? 5 : 0;
  });
  const hits = everyone.filter((variable) => text && rank[variable]);
  return hits.sort((a, b) => rank[a] - rank[b] || model.names[a].length - model.names[b].length);
}

// `found` is called with all the hits, as they change.
export function searchBox(nameButton, found) {
  const [box, list] = [byId("search"), byId("hits")];
  const chips = (hits) =>
    hits.map((variable) => {
      const chip = nameButton(variable, "chip");
      chip.append(...labelOf(variable));
      return chip;
    });

  box.addEventListener("input", () => {
    const text = box.value.trim();
    const hits = matches(text);
    list.replaceChildren(...chips(hits.slice(0, MOST_HITS)));
    if (text && !hits.length) list.append("No variable has that in its name or label.");
    const showRest = () => {
      list.lastChild.remove();
      list.append(...chips(hits.slice(MOST_HITS)));
      list.children[MOST_HITS].focus();
    };
    if (hits.length > MOST_HITS)
      list.append(button({ class: "name" }, showRest, `and ${count(hits.length - MOST_HITS)} more`));
    found(new Set(hits));
  });
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    list.querySelector("button")?.click();
  });
}
