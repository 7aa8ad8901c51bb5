"use strict";

const config = JSON.parse(document.getElementById("theme").textContent);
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
  let wanted;
  // The view that is on the page, with its drawing. Downloads come from this, and never from the picker.
  let shown = Promise.resolve(views[0]);

  // Each drawing waits for the last, so the chart that stays is the one picked last.
  function follow() {
    const place = picker?.selectedIndex ?? 0;
    const asked = `${place} ${drawChart.isNarrow(holder)}`;
    if (asked === wanted) return;
    wanted = asked;
    holder.setAttribute("aria-busy", "true");
    shown = shown.catch(console.error).then(async (earlier) => {
      earlier?.drawn?.finalize();
      for (const said of figure.querySelectorAll("[data-view]")) said.hidden = said.dataset.view !== `${place}`;
      const drawn = await drawChart(holder, views[place].chart, config);
      // A browser doesn't wait for a drawing when it prints, so a phone keeps the wide one ready.
      figure.querySelector(".on-paper")?.remove();
      if (drawChart.isNarrow(holder)) holder.after(await drawChart.onPaper(views[place].chart, config));
      holder.setAttribute("aria-busy", `${asked !== wanted}`);
      return { ...views[place], drawn };
    });
  }

  if (holder) {
    follow();
    picker?.addEventListener("change", follow);
    // On the way back to a page, a browser may restore a picker without an event of its own.
    addEventListener("pageshow", () => setTimeout(follow));
    addEventListener("resize", follow);
  }
  for (const button of figure.querySelectorAll("button")) {
    button.addEventListener("click", async () => {
      const { label = "", csv, drawn } = await shown;
      const extension = button.dataset.save;
      const text = extension === "csv" ? csv : await drawn.view.toSVG();
      save(text, `${figure.querySelector("h3").textContent} ${label}`, extension);
    });
  }
}
