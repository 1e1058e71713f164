// Pan and zoom of the picture in a frame, by pointer, wheel and key.

const KEY_PANS = { ArrowLeft: [40, 0], ArrowRight: [-40, 0], ArrowUp: [0, 40], ArrowDown: [0, -40] };
const KEY_ZOOMS = { "+": 1.3, "=": 1.3, "-": 1 / 1.3 };
// Pixels to a unit of the picture, whose letters are 13 units high.
const [LEAST_LEGIBLE, LEGIBLE, ROOMY, LARGEST] = [0.77, 0.87, 1.3, 4];
const LONGEST_TAP = 8; // pixels

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

export function placeOf(node) {
  const { e, f } = node.transform.baseVal[0].matrix;
  return { x: e, y: f };
}

// `tapped` is called with each click that was no drag, and `moved` with whether all of the picture is in view.
export function viewport(frame, tapped, moved) {
  const pointers = new Map();
  let [picture, bounds, view, beforeGesture, dragged, printing] = [null, null, null, null, 0, false];

  const seen = (scale) => ({ width: frame.clientWidth / scale, height: frame.clientHeight / scale });
  // A small picture is not blown up to fill the frame.
  const fittingScale = () => Math.min(frame.clientWidth / bounds.width, frame.clientHeight / bounds.height, ROOMY);

  // `x` and `y` are the point at the middle of the frame, which stays well inside the picture.
  function look({ x, y, scale }) {
    if (printing || !frame.clientWidth || !frame.clientHeight) return;
    const { width, height } = seen(scale);
    const inside = (at, start, length, room) =>
      clamp(at, start + Math.min(length, room) / 4, start + length - Math.min(length, room) / 4);
    view = { x: inside(x, bounds.x, bounds.width, width), y: inside(y, bounds.y, bounds.height, height), scale };
    picture.setAttribute("viewBox", `${view.x - width / 2} ${view.y - height / 2} ${width} ${height}`);
    moved([...picture.querySelectorAll(".node")].every((node) => sees(view, placeOf(node))));
  }

  function sees(from, place, margin = 0) {
    const { width, height } = seen(from.scale);
    return Math.abs(place.x - from.x) <= width / 2 - 3 * margin && Math.abs(place.y - from.y) <= height / 2 - margin;
  }

  const middle = () => ({ x: bounds.x + bounds.width / 2, y: bounds.y + bounds.height / 2 });
  const fit = () => look({ ...middle(), scale: fittingScale() });
  const pan = (right, down) => look({ ...view, x: view.x - right / view.scale, y: view.y - down / view.scale });

  function zoom(factor, clientX, clientY) {
    const { left, top, width, height } = frame.getBoundingClientRect();
    const scale = clamp(view.scale * factor, Math.min(view.scale, fittingScale() / 2), LARGEST);
    const shift = (client, centre) => ((client ?? centre) - centre) * (1 / view.scale - 1 / scale);
    look({ x: view.x + shift(clientX, left + width / 2), y: view.y + shift(clientY, top + height / 2), scale });
  }

  // Shows all of a picture if its names can then be read, and else the part with most names.
  function open(next, box) {
    const [x, y, width, height] = box.split(" ").map(Number);
    [picture, bounds] = [next, { x, y, width, height }];
    frame.replaceChildren(next);
    view = { ...middle(), scale: 1 };
    if (fittingScale() >= LEAST_LEGIBLE) return fit();
    const places = [...picture.querySelectorAll(".node")].map(placeOf);
    const around = (centre) => places.filter((place) => sees({ ...centre, scale: LEGIBLE }, place, 12));
    const most = places.map(around).reduce((best, each) => (each.length > best.length ? each : best), []);
    const centre = (axis) => (Math.min(...most.map((at) => at[axis])) + Math.max(...most.map((at) => at[axis]))) / 2;
    look({ ...(most.length ? { x: centre("x"), y: centre("y") } : middle()), scale: LEGIBLE });
  }

  // Goes to a box that is out of sight, or too small to read.
  function reveal(node) {
    if (view.scale < LEAST_LEGIBLE) look({ ...placeOf(node), scale: LEGIBLE });
    else if (!sees(view, placeOf(node), 12)) look({ ...view, ...placeOf(node) });
  }

  frame.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    if (!pointers.size) [beforeGesture, dragged] = [view, 0];
    pointers.set(event.pointerId, event);
  });
  addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    const other = [...pointers.values()].find((each) => each !== last);
    pan((event.clientX - last.clientX) / pointers.size, (event.clientY - last.clientY) / pointers.size);
    if (other && apart(last, other)) {
      const between = ["clientX", "clientY"].map((axis) => (event[axis] + other[axis]) / 2);
      zoom(apart(event, other) / apart(last, other), ...between);
    }
    dragged += apart(event, last);
    pointers.set(event.pointerId, event);
  });
  addEventListener("pointerup", (event) => pointers.delete(event.pointerId));
  // The browser has taken a swipe over, to scroll the page.
  addEventListener("pointercancel", (event) => pointers.delete(event.pointerId) && look(beforeGesture));
  frame.addEventListener("click", (event) => dragged < LONGEST_TAP && tapped(event));
  frame.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(-clamp(event.deltaY, -30, 30) / 100), event.clientX, event.clientY);
  });
  frame.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in KEY_PANS) pan(...KEY_PANS[event.key]);
    else if (event.key in KEY_ZOOMS) zoom(KEY_ZOOMS[event.key]);
    else return;
    event.preventDefault();
  });
  new ResizeObserver(() => look(view)).observe(frame);
  // Paper cannot be panned, so it gets the whole picture.
  addEventListener("beforeprint", () => {
    printing = true;
    picture.setAttribute("viewBox", `${bounds.x} ${bounds.y} ${bounds.width} ${bounds.height}`);
  });
  addEventListener("afterprint", () => {
    printing = false;
    look(view);
  });
  return { open, fit, zoom, reveal };
}
