"use strict";

// Expressions are interpreted, since the page's policy forbids eval. Tooltips are escaped by Vega.
const config = JSON.parse(document.getElementById("theme").textContent);
const OPTIONS = { mode: "vega-lite", renderer: "svg", actions: false, ast: true, config };
const TYPES = { svg: "image/svg+xml", csv: "text/csv;charset=utf-8" };

function save(text, title, extension) {
  const words = title.toLowerCase().match(/[\p{L}\p{N}]+/gu);
  const link = document.createElement("a");
  link.download = `${words.join("-").slice(0, 80)}.${extension}`;
  link.href = URL.createObjectURL(new Blob([text], { type: TYPES[extension] }));
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

for (const figure of document.querySelectorAll("figure")) {
  const views = JSON.parse(figure.querySelector("script").textContent);
  const picker = figure.querySelector("select");
  const holder = figure.querySelector(".chart");
  const chosen = () => views[picker ? picker.selectedIndex : 0];
  let drawing = Promise.resolve();

  // Each drawing waits for the last, so the chart that stays is the one picked last.
  function draw() {
    for (const doubts of figure.querySelectorAll(".doubts")) doubts.hidden = doubts.dataset.view !== chosen().label;
    holder.setAttribute("aria-busy", "true");
    drawing = drawing.catch(console.error).then(async (earlier) => {
      earlier?.finalize();
      const drawn = await vegaEmbed(holder, chosen().chart, OPTIONS);
      holder.setAttribute("aria-busy", "false");
      return drawn;
    });
  }

  if (holder) draw();
  picker?.addEventListener("change", draw);
  for (const button of figure.querySelectorAll("button")) {
    button.addEventListener("click", async () => {
      const { label = "", csv } = chosen();
      const extension = button.dataset.save;
      const text = extension === "csv" ? csv : await (await drawing).view.toSVG();
      save(text, `${figure.querySelector("h3").textContent} ${label}`, extension);
    });
  }
}
