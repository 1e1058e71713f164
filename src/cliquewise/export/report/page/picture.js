// The picture of the network, and what is lit up in it.

import { button, byId, count, shape } from "./elements.js";
import { linksOf, model } from "./model.js";
import { placeOf, viewport } from "./viewport.js";

const MOST_SPOKES = 30;

const holdsAll = (link, chosen) => chosen.every((end) => link.ends.includes(end));

function line(link, style, d, width = 1.2) {
  const look = { stroke: "#71869b", "stroke-width": width, "stroke-dasharray": link.unstable ? "7 5" : "none" };
  return shape("g", { class: style, "data-ends": link.ends.join(" ") }, shape("path", { class: "line", d, ...look }));
}

// A variable with its strongest neighbours in two columns beside it.
function starPicture(centre, links, frameWidth) {
  const spokes = links.slice(0, MOST_SPOKES);
  const thickness = (link) => link.size ?? Math.sqrt(link.nats ?? 0);
  const strongest = Math.max(...spokes.map(thickness)) || 1;
  const rows = Math.ceil(spokes.length / 2);
  const label = (key) => model.shortNames[key] ?? model.names[key];
  const width = 24 + 8 * Math.max(...[centre, ...spokes.flatMap((link) => link.ends)].map((key) => label(key).length));
  const gap = Math.min(Math.max((frameWidth - 3 * width) / 2, 25), 90);
  const box = (key, x, y) =>
    shape(
      "g",
      { class: "node", "data-key": key, transform: `translate(${x} ${y})` },
      shape("title", {}, model.names[key]),
      shape("rect", { x: -width / 2, y: -13, width, height: 26, rx: 8, fill: "#e6f1f9", stroke: "#0072b2" }),
      shape("text", { y: 4.5 }, label(key)),
    );
  const [lines, boxes] = [[], [box(centre, 0, 0)]];
  spokes.forEach((link, at) => {
    const [side, y] = [at % 2 ? -1 : 1, 34 * (Math.floor(at / 2) - (rows - 1) / 2)];
    const path = `M${(side * width) / 2} 0L${side * (width / 2 + gap)} ${y}`;
    lines.push(line(link, "link", path, 1.5 + (4 * thickness(link)) / strongest));
    const neighbour = link.ends.find((end) => end !== centre);
    boxes.push(box(neighbour, side * (width + gap), y));
  });
  const [across, down] = [1.5 * width + gap + 6, 17 * rows + 16];
  const look = { viewBox: `${-across} ${-down} ${2 * across} ${2 * down}`, "font-size": 13, "text-anchor": "middle" };
  return shape("svg", look, ...lines, ...boxes);
}

// `choose` is called with one variable, the two ends of a link, or nothing.
export function networkPicture(choose) {
  const [frame, caption] = [byId("graph"), byId("caption")];
  const [whole, wholeCaption] = [frame.querySelector("svg"), caption.textContent];
  const wholeBox = whole.getAttribute("viewBox");
  const marks = new Map();
  let [shown, lit] = [whole, []];
  const boxIn = (svg) => (key) => svg.querySelector(`[data-key="${key}"]`);
  const tapped = (target) => {
    const { key, ends } = target.closest(".node, .link")?.dataset ?? {};
    choose((key ?? ends)?.split(" ").map(Number) ?? []);
  };
  const view = viewport(frame, tapped, (seesAll) => byId("partial").classList.toggle("unseen", seesAll));

  function drawApart(chosen) {
    const links = [...linksOf[chosen[0]]].sort((a, b) => holdsAll(b, chosen) - holdsAll(a, chosen));
    const part = links.length > MOST_SPOKES ? `the strongest ${MOST_SPOKES} of its ${count(links.length)}` : "all its";
    caption.textContent = `This variable is drawn apart, with ${part} links. Fit goes back.`;
    shown = starPicture(chosen[0], links, frame.clientWidth);
    view.open(shown, shown.getAttribute("viewBox"));
    for (const [style, has] of marks) mark(style, has);
  }

  function tellOfNeighboursLeftOut(variable) {
    const links = linksOf[variable];
    const absent = links.filter((link) => !link.ends.every(boxIn(whole))).length;
    if (!absent) return;
    const showApart = () => {
      drawApart([variable]);
      highlight();
      frame.focus();
    };
    const words = `This picture leaves out ${count(absent)} of its ${count(links.length)} neighbours. `;
    caption.replaceChildren(words, button({ class: "name" }, showApart, "Show them"));
  }

  // The links of what is chosen that the picture had no room for, as straight lines behind the boxes.
  function addLinksLeftOut(chosen) {
    for (const link of linksOf[chosen[0]]) {
      const boxes = link.ends.map(boxIn(whole));
      const isDrawn = whole.querySelector(`[data-ends="${link.ends.join(" ")}"]`);
      if (!holdsAll(link, chosen) || boxes.includes(null) || isDrawn) continue;
      const points = boxes.map(placeOf).map(({ x, y }) => `${x} ${y}`);
      whole.querySelector(".node").before(line(link, "link extra", `M${points.join("L")}`));
    }
  }

  function highlight() {
    const near = new Set(lit.length === 1 ? [...lit, ...linksOf[lit[0]].flatMap((link) => link.ends)] : lit);
    shown.classList.toggle("focused", lit.length > 0);
    for (const node of shown.querySelectorAll(".node")) {
      node.classList.toggle("chosen", lit.includes(Number(node.dataset.key)));
      node.classList.toggle("near", near.has(Number(node.dataset.key)));
    }
    for (const link of shown.querySelectorAll(".link")) {
      const ends = link.dataset.ends.split(" ").map(Number);
      link.classList.toggle("near", lit.length > 0 && lit.every((end) => ends.includes(end)));
    }
  }

  function light(chosen) {
    lit = chosen;
    for (const extra of whole.querySelectorAll(".extra")) extra.remove();
    if (chosen.every(boxIn(whole)) && (shown === whole || chosen.length < 2)) {
      caption.textContent = wholeCaption;
      if (shown !== whole) view.open(whole, wholeBox);
      shown = whole;
      if (chosen.length === 1) tellOfNeighboursLeftOut(chosen[0]);
      if (chosen.length) addLinksLeftOut(chosen);
    } else if (chosen.length === 1 || !chosen.every(boxIn(shown))) drawApart(chosen);
    highlight();
    if (chosen.length) view.reveal(boxIn(shown)(chosen[0]));
  }

  function mark(style, has) {
    marks.set(style, has);
    for (const node of [whole, shown].flatMap((svg) => [...svg.querySelectorAll(".node")]))
      node.classList.toggle(style, has(Number(node.dataset.key)));
  }

  frame.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !lit.length) return;
    event.preventDefault();
    choose([]);
  });
  byId("zoom-in").addEventListener("click", () => view.zoom(1.4));
  byId("zoom-out").addEventListener("click", () => view.zoom(1 / 1.4));
  byId("zoom-fit").addEventListener("click", () => {
    if (shown !== whole) choose([]);
    view.fit();
  });
  view.open(whole, wholeBox);
  return { light, mark };
}
