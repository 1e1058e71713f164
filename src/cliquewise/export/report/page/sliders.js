// The controls that hide doubtful or small links.

import { byId, count } from "./elements.js";

// `hide` is called with a test of whether a link is hidden, and returns how many it hid and how many there are.
export function linkSliders(hide) {
  const sliders = [...document.querySelectorAll("#sliders input")];

  function update() {
    for (const slider of sliders) slider.nextElementSibling.textContent = slider.valueAsNumber.toFixed(2);
    const [hidden, all] = hide((link) => sliders.some((slider) => link[slider.name] < slider.valueAsNumber));
    byId("hidden").textContent = hidden ? `${count(hidden)} of ${count(all)} links hidden` : "";
    byId("sliders").classList.toggle("hiding", hidden > 0);
  }

  for (const slider of sliders) slider.addEventListener("input", update);
  if (sliders.length) update();
}
