// The picture of the network, and what is lit up in it.

import { button, byId, count, shape } from "./elements.js";
import { linkBetween, linksOf, model } from "./model.js";
import { placeOf, viewport } from "./viewport.js";

const MOST_SPOKES = 30;
const REACH = 12; // pixels from a line, within which a tap is meant for it

const holdsAll = (link, chosen) => chosen.every((end) => link.ends.includes(end));

const linkOf = (group) => linkBetween(...group.dataset.ends.split(" ").map(Number));

// A straight line between the places of a link's first and second ends, with any head half way along.
function line(link, style, [from, to], width = 1.2) {
  const colour = model.look.colours[link.sign ?? ""];
  const opacity = link.doubtful ? model.look.doubtful : model.look.sure;
  const look = { stroke: colour, "stroke-width": width, "stroke-dasharray": link.sign === "−" ? "7 3" : "none" };
  const parts = [shape("path", { class: "line", d: `M${from.x} ${from.y}L${to.x} ${to.y}`, opacity, ...look })];
  if (link.head !== undefined) {
    const turn = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI + (link.head === link.ends[0] ? 180 : 0);
    const transform = `translate(${(from.x + to.x) / 2} ${(from.y + to.y) / 2}) rotate(${turn}) scale(${4 + width})`;
    parts.push(shape("polygon", { class: "head", points: "1,0 -1,0.8 -1,-0.8", fill: colour, opacity, transform }));
  }
  return shape("g", { class: style, "data-ends": link.ends.join(" ") }, ...parts);
}

// The link whose line passes nearest to a point of the screen, if any is within reach.
function nearestLink(svg, x, y) {
  const toScreen = svg.getScreenCTM();
  const point = new DOMPoint(x, y).matrixTransform(toScreen.inverse());
  let [nearest, least] = [undefined, REACH / toScreen.a];
  for (const path of svg.querySelectorAll(".link:not(.hidden) .line")) {
    const box = path.getBBox();
    if (Math.abs(point.x - box.x - box.width / 2) > box.width / 2 + least) continue;
    if (Math.abs(point.y - box.y - box.height / 2) > box.height / 2 + least) continue;
    for (let length = path.getTotalLength(); length >= 0; length -= 2) {
      const place = path.getPointAtLength(length);
      const distance = Math.hypot(place.x - point.x, place.y - point.y);
      if (distance < least) [nearest, least] = [path.parentNode, distance];
    }
  }
  return nearest;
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
      shape("title", {}, [model.names[key], model.labels[key]].filter(Boolean).join(": ")),
      shape("rect", { x: -width / 2, y: -13, width, height: 26, rx: 8, fill: "#e6f1f9", stroke: "#0072b2" }),
      shape("text", { y: 4.5 }, label(key)),
    );
  const [lines, boxes] = [[], [box(centre, 0, 0)]];
  spokes.forEach((link, at) => {
    const [side, y] = [at % 2 ? -1 : 1, 34 * (Math.floor(at / 2) - (rows - 1) / 2)];
    const places = [0, 1].map((far) => ({ x: side * (width / 2 + far * gap), y: far * y }));
    if (link.ends[0] !== centre) places.reverse();
    lines.push(line(link, "link", places, 1.5 + (4 * thickness(link)) / strongest));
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
  let isHidden = () => false;
  const tapped = ({ target, clientX, clientY }) => {
    const { key, ends } =
      (target.closest(".node, .sign, .link") ?? nearestLink(shown, clientX, clientY))?.dataset ?? {};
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
      whole.querySelector(".sign, .node").before(line(link, "link extra", boxes.map(placeOf)));
    }
  }

  function highlight() {
    const near = new Set(lit.length === 1 ? [...lit, ...linksOf[lit[0]].flatMap((link) => link.ends)] : lit);
    shown.classList.toggle("focused", lit.length > 0);
    for (const node of shown.querySelectorAll(".node")) {
      node.classList.toggle("chosen", lit.includes(Number(node.dataset.key)));
      node.classList.toggle("near", near.has(Number(node.dataset.key)));
    }
    for (const group of shown.querySelectorAll(".link, .sign")) {
      const isNear = lit.length > 0 && holdsAll(linkOf(group), lit);
      group.classList.toggle("near", isNear);
      // A link that is chosen itself shows, whatever the sliders say.
      group.classList.toggle("hidden", isHidden(linkOf(group)) && !(isNear && lit.length === 2));
    }
  }

  function hide(test) {
    isHidden = test;
    highlight();
    const drawn = [...whole.querySelectorAll(".link:not(.extra)")].map(linkOf);
    return [drawn.filter(test).length, drawn.length];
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
  return { light, mark, hide };
}
