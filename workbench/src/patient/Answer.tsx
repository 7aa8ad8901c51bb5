/** One patient's prediction, and how sure it is. */
import { prefixOf } from "../api/kinds";
import { Warnings } from "../components/Notes";
import { besideThreshold, listed, number, percent, sentence } from "../format";
import { Facts } from "../report/Report";
import type { Prediction, Predictor, Row } from "./predictor";

const MOST_CHANGES = 4;

interface Props {
  predictor: Predictor;
  prediction: Prediction;
  threshold: number | null;
  row: Row;
  /** The last answer, if that was for other values. */
  before?: { row: Row; prediction: Prediction };
}

export function Answer({ predictor, prediction, threshold, row, before }: Props) {
  const { scale, members, explainedClass } = predictor;
  const noSignal = prediction.warnings.some(({ code }) => code === "no_signal");
  const { probabilities, interval, low, high, if_known: unknowns = [] } = prediction;
  const value = prediction.value!;
  const named = (name: string) => `“${predictor.features.find((one) => one.name === name)?.title ?? name}”`;
  const show = (amount: number) => besideThreshold(amount, threshold, scale === "risk");
  const headline = (one: number | string) => (typeof one === "string" ? one : show(one));
  const cell = (one: Row[string] = null) =>
    typeof one === "number" ? number(one, 10) : (one ?? "not known");
  const changed = Object.keys(row).filter((name) => before && row[name] !== before.row[name]);
  const figure =
    typeof value === "number" ? value : explainedClass ? probabilities?.[explainedClass] : undefined;
  const noun = explainedClass ? `probability of “${explainedClass}”` : scale === "risk" ? "risk" : "mean";
  // Only a study's interval allows for bias, and any warning may undo that.
  const meaning =
    prefixOf(predictor.id) === "stu" && !predictor.caveats.length && !prediction.warnings.length
      ? `The true ${noun} among patients with these values probably lies here.`
      : `It shows how sure the model’s own estimate of the ${noun} is. It doesn’t allow for a wrong model${unknowns.length ? ", and measuring what is missing could move the answer further" : ""}.`;
  const range = members > 1 && low != null && high != null ? { low, high } : null;
  const facts = [
    changed.length > 0 && [
      "Since the last answer",
      changed.length > MOST_CHANGES
        ? `${changed.length} values have changed.`
        : `${listed(changed.map((name) => `${named(name)} went from ${cell(before!.row[name])} to ${cell(row[name])}`))}.`,
    ],
    prediction.risks && [
      "By each time",
      ...prediction.risks.map(({ horizon, value, interval }) => {
        const bounds = interval ? ` (${percent(interval.low)} to ${percent(interval.high)})` : "";
        const risk =
          value === null
            ? "not given, since the model’s risks by then weren’t borne out"
            : percent(value) + bounds;
        return `Within ${[number(horizon), predictor.timeUnit]
          .filter(Boolean)
          .join(" ")
          .replace(/^(1 \w+)s$/, "$1")}: ${risk}`;
      }),
    ],
    probabilities && [
      "Each class",
      ...Object.entries(probabilities).map(([name, p]) => `${name}: ${percent(p)}`),
    ],
    interval && [
      "95% interval",
      `${show(interval.low)} to ${show(interval.high)}${explainedClass ? ` for “${explainedClass}”` : ""}. ${meaning}`,
    ],
    range && [
      "Across models",
      `${show(range.low)} to ${show(range.high)}: the lowest and highest ${explainedClass ? `${noun} ` : ""}of the ${members} ` +
        "models that were kept. This is no confidence interval.",
    ],
    unknowns.length > 0 && [
      "Once it is measured",
      ...unknowns.map((one) => `${named(one.feature)} could make it ${show(one.low)} to ${show(one.high)}.`),
    ],
    !noSignal &&
      threshold !== null &&
      figure !== undefined && [
        explainedClass ? `The decision on “${explainedClass}”` : "The decision",
        ...decision(
          figure,
          threshold,
          prediction,
          members,
          unknowns.filter((one) => crosses(one, threshold)).map((one) => named(one.feature)),
          scale === "risk" ? `${number(100 * threshold, 10)}%` : number(threshold, 10),
        ),
      ],
  ];
  return (
    <>
      <Warnings
        title="Read before relying on this"
        notices={[...predictor.caveats, ...prediction.warnings]}
      />
      <p class={noSignal ? "figure void" : "figure"}>
        <strong>{headline(value)}</strong>{" "}
        {changed.length > 0 && <span class="before">Last answer: {headline(before!.prediction.value!)}</span>}{" "}
        <span>
          {scale === "points"
            ? "Points, which rank patients but are no risk"
            : sentence(`${typeof value === "string" ? "likeliest" : "predicted"} ${predictor.predicts}`)}
        </span>
      </p>
      {scale === "risk" && figure !== undefined && !noSignal && (
        <Ruler {...{ figure, interval, range, threshold }} unknown={unknowns[0]} />
      )}
      <Facts facts={facts.filter((fact) => Array.isArray(fact))} />
    </>
  );
}

function decision(
  figure: number,
  threshold: number,
  prediction: Prediction,
  members: number,
  deciding: string[],
  shown: string,
): string[] {
  const { interval, low, high } = prediction;
  const side = figure >= threshold ? "at or above" : "below";
  const open = [
    deciding.length > 0 &&
      `It isn’t settled. Measuring ${listed(deciding)} could put this patient on either side of your threshold of ${shown}.`,
    low != null &&
      high != null &&
      crosses({ low, high }, threshold) &&
      `It depends on the model. Some of the ${members} put this patient at or above your threshold of ${shown}, and some below.`,
  ].filter((one) => one !== false);
  if (open.length) return open;
  const agreed =
    members > 1
      ? `It doesn’t depend on the choice among these models: ${members === 2 ? "both" : `all ${members}`} put this patient ${side} your threshold of ${shown}.`
      : `The model puts this patient ${side} your threshold of ${shown}.`;
  if (!interval) return [agreed, "There is no interval, so this doesn’t allow for chance."];
  return crosses(interval, threshold)
    ? [agreed, "But the interval includes the threshold, so the truth may lie on its other side."]
    : [agreed];
}

type Span = { low: number; high: number } | null | undefined;

export const crosses = ({ low, high }: NonNullable<Span>, threshold: number) =>
  low < threshold && threshold <= high;

/** It repeats the sentences, so screen readers pass over it. */
function Ruler(props: {
  figure: number;
  interval: Span;
  range: Span;
  unknown: Span;
  threshold: number | null;
}) {
  const { figure, interval, range, unknown, threshold } = props;
  const highest = Math.max(figure, interval?.high ?? 0, range?.high ?? 0, unknown?.high ?? 0, threshold ?? 0);
  const end = [0.1, 0.2, 0.4].find((limit) => 1.1 * highest < limit) ?? 1;
  const at = (share: number) => `${(100 * share) / end}%`;
  const bar = (kind: string, span: Span) =>
    span && <span class={kind} style={{ left: at(span.low), width: at(span.high - span.low) }} />;
  return (
    <div class="ruler" aria-hidden="true">
      <div class="track">
        {bar("unknown", unknown)}
        {bar("interval", interval)}
        {bar("range", range)}
        {threshold !== null && <span class="threshold" style={{ left: at(threshold) }} />}
        <span class="point" style={{ left: at(figure) }} />
      </div>
      <div class="marks">
        {[0, 1, 2, 3, 4].map((k) => (
          <span>{number(25 * k * end)}%</span>
        ))}
      </div>
      <p class="legend">
        {interval && <span class="interval">95% interval</span>}
        {range && <span class="range">Across models</span>}
        {unknown && <span class="unknown">Once measured</span>}
        {threshold !== null && <span class="threshold">Your threshold</span>}
      </p>
    </div>
  );
}
