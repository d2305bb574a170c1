// Drive each Plotly figure from a native range input, which works from the keyboard.
function connectSlider(group) {
  const plot = group.querySelector(".plotly-graph-div");
  const input = group.querySelector("input");
  const steps = plot.layout.sliders[0].steps;
  const showValue = () => {
    group.querySelector("output").value = steps[input.value].label;
    input.setAttribute("aria-valuetext", steps[input.value].label);
  };
  input.addEventListener("input", () => {
    showValue();
    Plotly.update(plot, ...structuredClone(steps[input.value].args));
  });
  showValue();
}

// Typesetting moves the link's target after the browser has scrolled to it, so scroll again.
async function scrollToTarget() {
  const [navigation] = performance.getEntriesByType("navigation");
  if (navigation.type !== "navigate") return; // Reload and Back restore the reader's position.
  await window.MathJax?.startup?.promise;
  await document.fonts.ready;
  document.querySelector(":target")?.scrollIntoView({ behavior: "instant" });
}

window.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll(".slider-plot").forEach(connectSlider);
});
window.addEventListener("load", scrollToTarget);
