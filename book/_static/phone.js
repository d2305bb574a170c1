// Give the class "overflowing" to each box that scrolls sideways. phone.css labels it.

addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  await document.fonts.ready;

  const article = document.querySelector(".bd-article");
  const boxes = [...(article?.querySelectorAll(":not(svg *, mjx-container *, pre *)") ?? [])].filter(
    (element) => getComputedStyle(element).overflowX === "auto",
  );
  const markOverflow = (box) =>
    box.classList.toggle("overflowing", box.scrollWidth > box.clientWidth + 2);
  // The label changes the box's height, which the observer's own callback must not do.
  const observer = new ResizeObserver((entries) =>
    requestAnimationFrame(() => entries.forEach((entry) => markOverflow(entry.target))),
  );
  for (const box of boxes) observer.observe(box);
});
