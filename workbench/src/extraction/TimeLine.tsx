/** The index, the windows and the outcome, around the moment of prediction. */
import { lengthOf, type Draft } from "./recipe";

const MOMENT = 62;

interface Bar {
  kind: "stay" | "window" | "outcome";
  label: string;
  /** In hours from the moment. */
  from: number;
  to: number;
}

function barsOf({ index, features = [], outcome }: Draft["recipe"]): Bar[] {
  const [offset, every, within] = [index?.offset, index?.every, outcome?.within].map(lengthOf);
  const start = index?.time ? `“${index.time}”` : "the start of the stay";
  const since = offset?.hours
    ? `${offset.words} ${offset.hours > 0 ? "after" : "before"} ${start}`
    : `at ${start}`;
  const stay = -(offset?.hours ?? 0);
  const windows = features.map(({ table, window, statistics, static: always }): Bar => {
    const [from, to] = (window ?? []).map(lengthOf);
    const until = `up to ${to?.hours ? `${to.words} before` : "the prediction"}`;
    const words = always
      ? "always known"
      : from
        ? `from ${from.words} before, ${until}`
        : window || statistics
          ? `the whole past, ${until}`
          : "windows in the past, which plurisk chooses";
    return {
      kind: "window",
      label: `${table || "A table"}: ${words}`,
      from: from?.hours ?? -Infinity,
      to: to?.hours ?? 0,
    };
  });
  const label = within
    ? `${outcome!.name ?? "The outcome"}: within ${within.words} after the prediction`
    : `${outcome?.column || "The outcome"}: known later`;
  return [
    {
      kind: "stay",
      label: `The prediction is made ${since}${every ? `, and then every ${every.words}` : ""}`,
      from: Math.min(stay, 0),
      to: Math.max(stay, 0),
    },
    ...windows,
    ...(outcome ? [{ kind: "outcome", label, from: 0, to: within?.hours ?? Infinity } as const] : []),
  ];
}

export function TimeLine({ recipe }: { recipe: Draft["recipe"] }) {
  const bars = barsOf(recipe);
  // A day would vanish beside a year, so the ends are only put in order, on each side of the moment.
  const ends = [...new Set(bars.flatMap(({ from, to }) => [from, to]))];
  function place(hours: number): number {
    const side = ends.filter((one) => Math.sign(one) === Math.sign(hours));
    const share = side.filter((one) => Math.abs(one) <= Math.abs(hours)).length / side.length;
    return hours === 0 ? MOMENT : hours < 0 ? MOMENT * (1 - share) : MOMENT + (100 - MOMENT) * share;
  }
  return (
    <figure class="time-line" style={{ "--moment": `${MOMENT}%` }}>
      <figcaption>
        <span>Known by then</span> <strong>Prediction</strong> <span>Not yet known</span>
      </figcaption>
      <ul>
        {bars.map(({ kind, label, from, to }) => (
          <li>
            <span>{label}</span>
            <div
              class={[kind, from === -Infinity && "no-start", to === Infinity && "no-end"]
                .filter(Boolean)
                .join(" ")}
              style={{ marginLeft: `${place(from)}%`, width: `${place(to) - place(from)}%` }}
            />
          </li>
        ))}
      </ul>
      <p class="hint">
        The times are in order, but not to scale. No feature reads anything to the right of the line.
      </p>
    </figure>
  );
}
