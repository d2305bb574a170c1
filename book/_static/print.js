// Prepare the page for printing, and restore it afterwards. print.css does the rest.

addEventListener("beforeprint", () => {
  const root = document.documentElement;
  const theme = root.dataset.theme;
  root.dataset.theme = "light";

  // Folded text is opened. Folded code is printed only if the reader has opened it.
  const folded = [...document.querySelectorAll(".bd-article details:not([open])")].filter(
    (details) => !details.querySelector(".cell_input") || details.querySelector(".cell_output"),
  );
  for (const details of folded) details.open = true;

  // Plotly draws at the screen's width. A viewBox lets the drawing shrink to the paper's.
  for (const svg of document.querySelectorAll("svg.main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }

  const restorePage = () => {
    root.dataset.theme = theme;
    for (const details of folded) details.open = false;
    for (const svg of document.querySelectorAll("svg.main-svg")) svg.removeAttribute("viewBox");
  };
  addEventListener("afterprint", restorePage, { once: true });
});
