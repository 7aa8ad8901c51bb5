"use strict";

// Draws a chart from `reports/charts`. It needs neither eval nor an inline style sheet, so any policy allows it.
// The page styles `.chart-tip`.
var drawChart = (() => {
  const NARROWER_THAN = 560;
  const REACH = 30;
  const tip = Object.assign(document.createElement("div"), { className: "chart-tip", hidden: true });

  // Any part of a chart may hold `narrow`: the entries that replace its own on a phone.
  function laidOut(part, narrow) {
    if (Array.isArray(part)) return part.map((one) => laidOut(one, narrow));
    if (part === null || typeof part !== "object") return part;
    const { narrow: changes, ...own } = part;
    const entries = Object.entries(narrow ? { ...own, ...changes } : own);
    return Object.fromEntries(entries.map(([key, value]) => [key, laidOut(value, narrow)]));
  }

  // A line is too thin to point at, and is one element for all its values. So the nearest of them answers.
  function nearest(mark, x, y, best = { distance: REACH }) {
    mark.items.forEach((item, k) => {
      const [dx, dy] = [x - (item.x ?? 0), y - (item.y ?? 0)];
      if (mark.marktype === "group") {
        for (const inner of item.items) nearest(inner, dx, dy, best);
      } else if (item.datum.tip && ["line", "symbol"].includes(mark.marktype)) {
        const next = (mark.marktype === "line" && mark.items[k + 1]) || item;
        const [run, rise] = [next.x - item.x, next.y - item.y];
        const along = Math.min(Math.max((dx * run + dy * rise) / (run ** 2 + rise ** 2) || 0, 0), 1);
        const distance = Math.hypot(dx - along * run, dy - along * rise);
        if (distance < best.distance) Object.assign(best, { distance, datum: (along > 0.5 ? next : item).datum });
      }
    });
    return best;
  }

  function datumAt(view, event, item) {
    if (item?.mark.role.startsWith("legend-") && item.datum.value) return { series: item.datum.value };
    const svg = view.container().querySelector("svg");
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    const [[left, top], padding] = [view.origin(), view.padding()];
    const near = nearest(view.scenegraph().root, x - left - padding.left, y - top - padding.top);
    const own = item?.datum?.tip && item.mark.marktype !== "line" ? item.datum : null;
    return own && !(near.distance < REACH / 4) ? own : near.datum;
  }

  function point(view, event, datum) {
    view.signal("pointed", datum?.series ?? null).runAsync();
    tip.hidden = !datum?.tip;
    if (tip.hidden) return;
    tip.textContent = datum.tip;
    document.body.append(tip);
    const room = document.documentElement.clientWidth - tip.offsetWidth - 4;
    tip.style.left = `${Math.max(4, Math.min(event.clientX + 12, room))}px`;
    tip.style.top = `${Math.max(4, event.clientY - tip.offsetHeight - 12)}px`;
  }

  addEventListener("scroll", () => (tip.hidden = true), true);

  function embedded(holder, chart, config) {
    const options = { mode: "vega-lite", renderer: "svg", ast: true, config };
    return vegaEmbed(holder, chart, { ...options, actions: false, tooltip: false, defaultStyle: false, hover: false });
  }

  async function drawChart(holder, chart, config) {
    // Vega would put its own role and name in place of the page's.
    const named = ["role", "aria-label", "aria-roledescription"].map((name) => [name, holder.getAttribute(name)]);
    const drawn = await embedded(holder, laidOut(chart, drawChart.isNarrow(holder)), config);
    for (const [name, value] of named) value === null ? holder.removeAttribute(name) : holder.setAttribute(name, value);
    const { view } = drawn;
    for (const type of ["pointermove", "pointerdown"]) {
      view.addEventListener(type, (event, item) => point(view, event, datumAt(view, event, item)));
    }
    // A finger leaves as it lifts, and what it chose should stay.
    holder.onpointerleave = (event) => event.pointerType === "touch" || point(view, event, null);
    tip.hidden = true;
    return drawn;
  }

  drawChart.isNarrow = (holder) => holder.clientWidth < NARROWER_THAN;
  drawChart.onPaper = async (chart, config) => {
    const holder = document.createElement("div");
    (await embedded(holder, laidOut(chart, false), config)).finalize();
    return Object.assign(holder, { className: "on-paper" });
  };
  return drawChart;
})();
