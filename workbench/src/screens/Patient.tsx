/** What is typed here lives in this component's state alone: not in the address, the history or any storage. */
import type { ComponentChild } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { answer, api, type Schemas } from "../api/client";
import { addressOf } from "../api/kinds";
import { TextField } from "../components/Fields";
import { Form } from "../components/Form";
import { Loaded } from "../components/Loaded";
import { ProblemNote } from "../components/Notes";
import { Page } from "../components/Page";
import { counted, faultOf, listed, matches, number, typedThreshold, whole } from "../format";
import { useAction } from "../hooks/useAction";
import { useLoad } from "../hooks/useLoad";
import { Answer, crosses } from "../patient/Answer";
import { Drivers } from "../patient/Drivers";
import { cellOf, FeatureInput, type Feature } from "../patient/FeatureInput";
import { pointsFor } from "../patient/points";
import { fetchPredictor, predict, type Prediction, type Predictor, type Row } from "../patient/predictor";
import { ThresholdField } from "../question/ThresholdField";
import { useMaySeeRows } from "../session";
import { Titles, useWording } from "../wording";

const MOST_SHOWN_AT_ONCE = 16;

interface Answered {
  asked: string;
  row: Row;
  prediction: Prediction;
  force: boolean;
  before?: Answered;
}

export function Patient({ id }: { id: string }) {
  return (
    <Loaded of={useLoad(() => fetchPredictor(id))}>
      {(predictor) => (
        <Page
          title="Predict for a patient"
          above={<a href={addressOf(id)}>{predictor.title}</a>}
          lead={`The ${predictor.predicts}. Leave empty what isn’t known. Nothing that you type is stored.`}
        >
          <Titles.Provider value={predictor.titles}>
            <Consultation predictor={predictor} />
          </Titles.Provider>
        </Page>
      )}
    </Loaded>
  );
}

function Consultation({ predictor }: { predictor: Predictor }) {
  const { features, scale } = predictor;
  const [values, setValues] = useState(new Map<string, string>());
  const [typed, setTyped] = useState(
    predictor.threshold === null ? "" : number(predictor.threshold * (scale === "risk" ? 100 : 1), 10),
  );
  const [answered, setAnswered] = useState<Answered>();
  const [{ lent, cursor }, setBorrowed] = useState<{ lent?: typeof values; cursor?: string }>({});
  const borrowing = useAction();
  const forcing = useAction();

  const cells = features.map((feature) => [feature.name, cellOf(feature, values.get(feature.name))] as const);
  const faulty = features
    .filter((_, k) => faultOf(cells[k]![1]))
    .map((feature) => `“${feature.title ?? feature.name}”`);
  const known = cells.filter(([, cell]) => cell !== null).length;
  const row = Object.fromEntries(cells) as Row;
  const maySeeRows = useMaySeeRows();
  const threshold = typedThreshold(typed, scale === "risk");
  const asked = JSON.stringify([row, threshold]);
  const ready = known > 0 && !faulty.length && !(threshold instanceof Error);

  async function ask(force: boolean) {
    const prediction = await predict(predictor, row, threshold as number | null, force);
    const isNews =
      answered && !answered.prediction.withheld && JSON.stringify(answered.row) !== JSON.stringify(row);
    const before = isNews ? { ...answered, before: undefined } : answered?.before;
    setAnswered({ asked, row, force, prediction, before });
  }
  const current = ready && answered?.asked === asked ? answered : undefined;
  function remarkOn(name: string) {
    const { withheld, if_known } = current?.prediction ?? {};
    if (withheld?.columns.includes(name)) return "This is why there is no answer";
    const decides = (one: Schemas["IfKnown"]) => typeof threshold === "number" && crosses(one, threshold);
    return if_known?.some((one) => one.feature === name && decides(one))
      ? "Could settle the decision"
      : undefined;
  }
  const points = new Map(
    predictor.points?.map((one) => [
      one.feature,
      faultOf(row[one.feature]) ? undefined : pointsFor(one, row[one.feature] ?? null),
    ]),
  );
  const total = [...points.values()].reduce((sum: number, one) => sum + (one ?? NaN), 0);
  const forced = (
    <button type="button" aria-busy={forcing.busy} onClick={() => forcing.run(() => ask(true))}>
      Answer all the same, for research
    </button>
  );
  async function borrow() {
    const params = { path: { id: predictor.cohortId }, query: { limit: 1, cursor } };
    const { items, next_cursor } = await answer(api.GET("/v1/datasets/{id}/rows", { params }));
    const lent = new Map(Object.entries(items[0]!).map(([name, cell]) => [name, String(cell ?? "")]));
    setValues(lent);
    setAnswered(undefined);
    setBorrowed({ lent, cursor: next_cursor ?? undefined });
  }
  const inputs = (some: Feature[]) => (
    <div class="fields">
      {some.map((feature) => (
        <FeatureInput
          key={feature.name}
          feature={feature}
          points={points.get(feature.name)}
          remark={remarkOn(feature.name)}
          value={values.get(feature.name) ?? ""}
          onChange={(text) => setValues((before) => new Map(before).set(feature.name, text))}
        />
      ))}
    </div>
  );
  return (
    <div class="consultation">
      <section class="card patient-form">
        <h2>The patient</h2>
        <Form button="Predict" ready={ready} onSubmit={() => ask(false)} follow={() => forced}>
          {features.length > MOST_SHOWN_AT_ONCE ? (
            <ManyFeatures features={features} inputs={inputs} />
          ) : (
            inputs(features)
          )}
          {predictor.points && !Number.isNaN(total) && (
            <p class="total" role="status">
              Total: {counted(total, "point").replace("-", "−")}
            </p>
          )}
          {predictor.takesThreshold && (
            <ThresholdField
              value={typed}
              isRisk={scale === "risk"}
              hint={
                predictor.explainedClass
                  ? `Optional. It is for the class “${predictor.explainedClass}”.`
                  : "Optional."
              }
              onChange={setTyped}
            />
          )}
          <p class={faulty.length ? "hint fault" : "hint"}>
            {faulty.length
              ? `Mend ${listed(faulty)} first.`
              : `${whole(known)} of ${counted(features.length, "value")} given.`}{" "}
            {maySeeRows && (
              <button type="button" class="link" onClick={() => borrowing.run(borrow)}>
                Try a patient from the cohort
              </button>
            )}{" "}
            <button type="button" class="link" onClick={() => (setValues(new Map()), setAnswered(undefined))}>
              Clear
            </button>
          </p>
          {lent === values && (
            <p class="hint" role="status">
              These values are from the model’s own cohort, so its answer is no test of it.
            </p>
          )}
          <ProblemNote problem={borrowing.problem ?? forcing.problem} />
        </Form>
      </section>
      {current ? (
        <Outcome
          key={`${current.force}${asked}`}
          {...{ predictor, forced }}
          {...current}
          threshold={threshold as number | null}
        />
      ) : (
        <p class="empty" role="status">
          {answered ? "The values have changed. Press Predict again." : "The prediction will show here."}
        </p>
      )}
    </div>
  );
}

function ManyFeatures({
  features,
  inputs,
}: {
  features: Feature[];
  inputs: (some: Feature[]) => ComponentChild;
}) {
  const [sought, setSought] = useState("");
  const leading = features.filter((feature) => feature.leading);
  const others = features.filter((feature) => !feature.leading);
  return (
    <>
      {leading.length > 0 && (
        <p class="about">The model leans most on these. It uses the others too, so give all that you know.</p>
      )}
      {inputs(leading)}
      <details open={!leading.length}>
        <summary>{counted(others.length, "other value")}</summary>
        <TextField label="Find one" value={sought} onChange={setSought} />
        {inputs(others.filter(({ name, title }) => matches(`${name} ${title ?? ""}`, sought)))}
      </details>
    </>
  );
}

function Outcome(
  props: Answered & {
    predictor: Predictor;
    threshold: number | null;
    forced: ComponentChild;
  },
) {
  const { withheld } = props.prediction;
  const word = useWording();
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    heading.current!.focus({ preventScroll: true });
    heading.current!.parentElement!.scrollIntoView({ block: "nearest" });
  }, []);
  return (
    <>
      <section class="card answer">
        <h2 ref={heading} tabIndex={-1}>
          The prediction
        </h2>
        {withheld ? (
          <div class="note problem" role="alert">
            <strong>No prediction is given</strong>
            <p>{word(withheld.message)}</p>
            {!props.force && <div class="buttons">{props.forced}</div>}
          </div>
        ) : (
          <Answer {...props} />
        )}
      </section>
      {!withheld && props.predictor.scale !== "points" && <Drivers {...props} />}
    </>
  );
}
