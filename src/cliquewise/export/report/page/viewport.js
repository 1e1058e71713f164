// The picture: pan, zoom, and what is lit up in it.

import { byId, count, shape } from "./elements.js";

const MOST_SPOKES = 16;
const KEY_PANS = { ArrowLeft: [40, 0], ArrowRight: [-40, 0], ArrowUp: [0, 40], ArrowDown: [0, -40] };
const KEY_ZOOMS = { "+": 1.3, "=": 1.3, "-": 1 / 1.3 };

const holdsAll = (link, chosen) => chosen.every((end) => link.ends.includes(end));

function line(link, style, d, width = 1.2) {
  const look = { stroke: "#71869b", "stroke-width": width, "stroke-dasharray": link.unstable ? "7 5" : "none" };
  return shape("g", { class: style, "data-ends": link.ends.join(" ") }, shape("path", { class: "line", d, ...look }));
}

// A variable that had no room in the main picture, with its strongest neighbours in two columns beside it.
function starPicture(names, centre, links) {
  const spokes = links.slice(0, MOST_SPOKES);
  const strongest = Math.max(...spokes.map((link) => link.nats ?? 0)) || 1;
  const rows = Math.ceil(spokes.length / 2);
  const label = (key) => (names[key].length > 22 ? `${names[key].slice(0, 21)}…` : names[key]);
  const width = 24 + 8 * Math.max(...[centre, ...spokes.flatMap((link) => link.ends)].map((key) => label(key).length));
  const box = (key, x, y) =>
    shape(
      "g",
      { class: "node", "data-key": key, transform: `translate(${x} ${y})` },
      shape("title", {}, names[key]),
      shape("rect", { x: -width / 2, y: -13, width, height: 26, rx: 8, fill: "#e6f1f9", stroke: "#0072b2" }),
      shape("text", { y: 4.5 }, label(key)),
    );
  const [lines, boxes] = [[], [box(centre, 0, 0)]];
  spokes.forEach((link, at) => {
    const [side, y] = [at % 2 ? -1 : 1, 44 * (Math.floor(at / 2) - (rows - 1) / 2)];
    const path = `M${(side * width) / 2} 0L${side * (width / 2 + 90)} ${y}`;
    lines.push(line(link, "link", path, 1.5 + 4 * Math.sqrt((link.nats ?? 0) / strongest)));
    const neighbour = link.ends.find((end) => end !== centre);
    boxes.push(box(neighbour, side * (width + 90), y));
  });
  const [across, down] = [1.5 * width + 110, 22 * rows + 40];
  const look = { viewBox: `${-across} ${-down} ${2 * across} ${2 * down}`, "font-size": 13, "text-anchor": "middle" };
  return shape("svg", look, ...lines, ...boxes);
}

// `choose` is called with one variable, the two ends of a link, or nothing.
export function viewport(names, linksOf, choose) {
  const [frame, caption] = [byId("graph"), byId("caption")];
  const [whole, wholeCaption] = [frame.querySelector("svg"), caption.textContent];
  const wholeBox = whole.getAttribute("viewBox");
  const find = (key) => picture.querySelector(`[data-key="${key}"]`);
  const pointers = new Map();
  let [picture, home, view, dragged] = [whole, wholeBox, null, 0];

  const apply = () => picture.setAttribute("viewBox", `${view.x} ${view.y} ${view.width} ${view.height}`);

  function fit() {
    const [x, y, width, height] = home.split(" ").map(Number);
    // A small picture is not blown up to fill the frame.
    const grow = Math.max(1, Math.min(frame.clientWidth / width, frame.clientHeight / height) / 1.3);
    view = { x: x - (width * (grow - 1)) / 2, y: y - (height * (grow - 1)) / 2, width: width * grow };
    view.height = height * grow;
    apply();
  }

  function pan(right, down) {
    const scale = picture.getScreenCTM().a;
    view.x -= right / scale;
    view.y -= down / scale;
    apply();
  }

  function zoom(factor, x, y) {
    const { left, top, width, height } = frame.getBoundingClientRect();
    const matrix = picture.getScreenCTM();
    const by = Math.min(Math.max(factor, Math.min(1, 0.1 / matrix.a)), 4 / matrix.a);
    const fixed = new DOMPoint(x ?? left + width / 2, y ?? top + height / 2).matrixTransform(matrix.inverse());
    const corner = { x: fixed.x - (fixed.x - view.x) / by, y: fixed.y - (fixed.y - view.y) / by };
    view = { ...corner, width: view.width / by, height: view.height / by };
    apply();
  }

  function swap(next, box, text) {
    if (next === picture) return;
    [picture, home, caption.textContent] = [next, box, text];
    frame.replaceChildren(next);
    fit();
  }

  // Pans to a variable that is out of sight, and zooms in on one that is too small to read.
  function reveal(key) {
    const [outer, inner] = [frame, find(key)].map((node) => node.getBoundingClientRect());
    const scale = picture.getScreenCTM().a;
    const inSight =
      ["left", "top"].every((s) => inner[s] >= outer[s]) && ["right", "bottom"].every((s) => inner[s] <= outer[s]);
    if (inSight && scale >= 0.55) return;
    pan(
      (outer.left + outer.right - inner.left - inner.right) / 2,
      (outer.top + outer.bottom - inner.top - inner.bottom) / 2,
    );
    zoom(Math.max(1, 0.85 / scale));
  }

  // The links of what is chosen that the picture had no room for, as straight lines behind the boxes.
  function addLeftOut(chosen) {
    for (const extra of whole.querySelectorAll(".extra")) extra.remove();
    if (picture !== whole) return;
    for (const link of linksOf[chosen[0]] ?? []) {
      const ends = link.ends.join(" ");
      if (!holdsAll(link, chosen) || !link.ends.every(find) || whole.querySelector(`[data-ends="${ends}"]`)) continue;
      const points = link.ends.map((end) => find(end).transform.baseVal[0].matrix).map(({ e, f }) => `${e} ${f}`);
      whole.querySelector(".node").before(line(link, "link extra", `M${points.join("L")}`));
    }
  }

  function light(chosen) {
    const drawn = (key) => whole.querySelector(`[data-key="${key}"]`);
    if (chosen.every(drawn) && (picture === whole || chosen.length < 2)) swap(whole, wholeBox, wholeCaption);
    else if (chosen.length === 1 || !chosen.every(find)) {
      const links = linksOf[chosen[0]];
      const chosenFirst = [...links].sort((a, b) => holdsAll(b, chosen) - holdsAll(a, chosen));
      const star = starPicture(names, chosen[0], chosenFirst);
      const shown = links.length > MOST_SPOKES ? `${MOST_SPOKES} of its ${count(links.length)} links` : "its links";
      swap(star, star.getAttribute("viewBox"), `This variable is drawn apart, with ${shown}. Fit goes back.`);
    }
    addLeftOut(chosen);
    const near = new Set(
      chosen.length === 1 ? [...chosen, ...linksOf[chosen[0]].flatMap((link) => link.ends)] : chosen,
    );
    picture.classList.toggle("focused", chosen.length > 0);
    for (const node of picture.querySelectorAll(".node")) {
      node.classList.toggle("chosen", chosen.includes(Number(node.dataset.key)));
      node.classList.toggle("near", near.has(Number(node.dataset.key)));
    }
    for (const link of picture.querySelectorAll(".link")) {
      const ends = link.dataset.ends.split(" ").map(Number);
      link.classList.toggle("near", chosen.length > 0 && chosen.every((end) => ends.includes(end)));
    }
    if (chosen.length && picture === whole) reveal(chosen[0]);
  }

  function mark(style, has) {
    for (const node of whole.querySelectorAll(".node")) node.classList.toggle(style, has(Number(node.dataset.key)));
  }

  frame.addEventListener("pointerdown", (event) => {
    pointers.set(event.pointerId, event);
    dragged = 0;
  });
  addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    const other = [...pointers.values()].find((each) => each !== last);
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    if (other) zoom(apart(event, other) / apart(last, other) || 1, other.clientX, other.clientY);
    else pan(event.clientX - last.clientX, event.clientY - last.clientY);
    dragged += apart(event, last);
    pointers.set(event.pointerId, event);
  });
  for (const type of ["pointerup", "pointercancel"])
    addEventListener(type, (event) => pointers.delete(event.pointerId));
  frame.addEventListener("click", (event) => {
    const { key, ends } = event.target.closest(".node, .link")?.dataset ?? {};
    if (dragged < 5) choose((key ?? ends)?.split(" ").map(Number) ?? []);
  });
  frame.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 100), event.clientX, event.clientY);
  });
  frame.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in KEY_PANS) pan(...KEY_PANS[event.key]);
    else if (event.key in KEY_ZOOMS) zoom(KEY_ZOOMS[event.key]);
    else if (event.key === "Escape") choose([]);
    else return;
    event.preventDefault();
  });
  byId("zoom-in").addEventListener("click", () => zoom(1.4));
  byId("zoom-out").addEventListener("click", () => zoom(1 / 1.4));
  byId("zoom-fit").addEventListener("click", () => (picture === whole ? fit() : choose([])));
  fit();
  return { light, mark };
}
