/** The reports' own chart script, which is fetched when the first chart is wanted. */

export interface Drawn {
  view: { toSVG(): Promise<string> };
  finalize(): void;
}

declare const drawChart: {
  (holder: HTMLElement, chart: object, theme: object): Promise<Drawn>;
  onPaper(chart: object, theme: object): Promise<HTMLElement>;
  isNarrow(holder: HTMLElement): boolean;
};

let script: Promise<unknown> | undefined;
let queue: Promise<unknown> = Promise.resolve();

const loadScript = () =>
  new Promise((onload, reject) => {
    const onerror = () => (
      (script = undefined),
      reject(new Error("The charts’ script couldn’t be fetched."))
    );
    document.head.append(
      Object.assign(document.createElement("script"), { src: "workbench/charts.js", onload, onerror }),
    );
  });

/** One at a time, with a pause for the page to answer the user. Null if it is no longer `wanted` by its turn. */
function inTurn<T>(work: () => Promise<T>, wanted: () => boolean): Promise<T | null> {
  const done = queue.then(async () => {
    await (script ??= loadScript());
    await new Promise((resolve) => setTimeout(resolve));
    return wanted() ? work() : null;
  });
  queue = done.catch(() => {});
  return done;
}

export const draw = (holder: HTMLElement, chart: object, theme: object, wanted: () => boolean) =>
  inTurn(() => drawChart(holder, chart, theme), wanted);

export const forPaper = (chart: object, theme: object, wanted: () => boolean) =>
  inTurn(() => drawChart.onPaper(chart, theme), wanted);

export const isNarrow = (holder: HTMLElement) => drawChart.isNarrow(holder);
