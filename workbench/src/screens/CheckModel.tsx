import { useState } from "preact/hooks";
import { answer, api, localProblem, Refused, type Schemas } from "../api/client";
import { namesOf, type Cohort } from "../cohort/columns";
import { WithCohort } from "../cohort/WithCohort";
import { asOptions, RadioField, SelectField, TextField } from "../components/Fields";
import { FileButton } from "../components/FileButton";
import { Form, Step, watch } from "../components/Form";
import { Page } from "../components/Page";
import { asName, number } from "../format";
import { useDraft } from "../hooks/useDraft";
import { EquationFields, equationOf, NO_EQUATION } from "../question/EquationFields";
import { lackOf, NO_OUTCOME, outcomeColumn, settled } from "../question/outcome";
import { OutcomeFields } from "../question/OutcomeFields";
import { ALL_ROWS, RowsFields, rowsOf } from "../question/RowsFields";
import { canBeFeature, filled, wordsFor } from "../question/study";

type Model = Schemas["AnyModelRequest"]["model"];

const SOURCES = [
  ["score", "A score that is already in the file", "Such as a vendor’s prediction for each patient"],
  ["equation", "An equation that I type in", "A published logistic, linear or Cox regression"],
  ["file", "An equation in a JSON file", "For splines, logarithms and interactions"],
  ["saved", "A saved model", "A file from XGBoost or LightGBM, or an archive from another plurisk service"],
] as const;

const SCALES = [
  ["probability", "A risk from 0 to 1"],
  ["percent", "A risk from 0 to 100%"],
  ["log_odds", "Log odds"],
  ["points", "Points", "They rank patients, but are no risks until recalibrated"],
] as const;

export function CheckModel({ cohortId }: { cohortId: string | null }) {
  return (
    <Page
      title="Check your own model"
      above={<a href="#/models">Own models</a>}
      lead="Nothing is fitted: its predictions are set against what happened. Afterwards you can check it over time and recalibrate it."
    >
      <WithCohort address="#/models/new" id={cohortId}>
        {(cohort) => <Question cohort={cohort} />}
      </WithCohort>
    </Page>
  );
}

async function equationIn(file: File): Promise<Model> {
  try {
    return { ...JSON.parse(await file.text()), family: "equation" };
  } catch {
    throw new Refused(localProblem("The file can’t be read", `“${file.name}” doesn’t hold JSON.`));
  }
}

async function savedIn(file: File, check: string): Promise<Model> {
  const start = await file.slice(0, 8).text();
  const checked = check ? { check_column: check } : {};
  if (start.startsWith("tree")) return { family: "lightgbm_file", content: await file.text(), ...checked };
  const bytes = new Uint8Array(await file.arrayBuffer());
  const content = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return start.startsWith("PK")
    ? { family: "archive", content, ...checked }
    : { family: "xgboost_file", content, ...checked };
}

function Question({ cohort }: { cohort: Cohort }) {
  const [draft, change] = useDraft({
    ...ALL_ROWS,
    units: {} as Record<string, string>,
    outcome: NO_OUTCOME,
    source: "score" as (typeof SOURCES)[number][0],
    column: "",
    check: "",
    scale: "" as (typeof SCALES)[number][0] | "",
    equation: NO_EQUATION,
    name: "",
  });
  const [file, setFile] = useState<File>();
  const { source, column } = draft;
  const outcome = settled(draft.outcome, cohort.columns);
  const taken = [outcomeColumn(draft.outcome), draft.outcome.time];
  const inputs = cohort.columns.filter((one) => canBeFeature(one) && !taken.includes(one.name));
  const spread = inputs.find((one) => one.name === column)?.numbers;
  const scale = draft.outcome.type === "continuous" ? "value" : draft.scale;
  const given: Model | File | null | undefined = {
    score: column && scale ? ({ family: "score", column, scale } as const) : null,
    equation: equationOf(draft.equation, draft.outcome.type),
    file,
    saved: file,
  }[source];
  const what = { score: column || "Score", equation: "Equation", file: "Equation", saved: "Model" }[source];
  const name = asName(draft.name.trim() || `${what} in ${cohort.name}`);
  const numeric = asOptions(namesOf(inputs.filter((one) => one.type === "numeric")));
  const rows = rowsOf(cohort, draft);
  const read =
    source === "score"
      ? [column]
      : source === "equation"
        ? draft.equation.terms.map((term) => term.column)
        : [];
  const unitless = inputs.filter(
    ({ name, type, unit }) =>
      read.includes(name) && type === "numeric" && !unit && (source !== "score" || scale === "value"),
  );
  async function submit(amended: <T extends object>(request: T) => T) {
    const read = (own: File) => (source === "saved" ? savedIn(own, draft.check) : equationIn(own));
    const model = given instanceof File ? await read(given) : given!;
    const units = filled(Object.fromEntries(unitless.map(({ name }) => [name, wordsFor(draft.units, name)])));
    const body = amended({ ...rows, dataset_id: cohort.id, outcome: outcome!, model, units, name });
    watch(await answer(api.POST("/v1/models", { body })));
  }
  return (
    <Form amends long button="Check it" ready={Boolean(outcome && given && rows)} onSubmit={submit}>
      <Step title="All of them?" about="Without a condition, every row is used.">
        <RowsFields {...{ cohort, draft, change }} />
      </Step>
      <Step title="What does it predict?">
        <OutcomeFields
          columns={cohort.columns}
          draft={draft.outcome}
          onChange={(chosen) => change({ outcome: chosen })}
        />
      </Step>
      <Step title="Which model?">
        <RadioField
          label="It is"
          value={source}
          options={SOURCES}
          onChange={(chosen) => change({ source: chosen })}
        />
        {source === "score" && (
          <SelectField
            label="The column that holds the score"
            at="/model/column"
            hint={spread && `From ${number(spread.lowest!)} to ${number(spread.highest!)}`}
            value={column}
            options={numeric}
            onChange={(chosen) => change({ column: chosen })}
          />
        )}
        {source === "score" && scale !== "value" && (
          <RadioField
            label="Its numbers are"
            at="/model/scale"
            value={draft.scale}
            options={SCALES}
            onChange={(chosen) => change({ scale: chosen })}
          />
        )}
        {source === "equation" && (
          <EquationFields
            columns={inputs}
            type={draft.outcome.type}
            draft={draft.equation}
            onChange={(equation) => change({ equation })}
          />
        )}
        {(source === "file" || source === "saved") && (
          <p class="buttons">
            <FileButton onFile={setFile}>Choose the file</FileButton> <span role="status">{file?.name}</span>
          </p>
        )}
        {source === "saved" && (
          <SelectField
            label="A column with its own predictions (optional)"
            hint="A file doesn’t record everything. If our predictions differ from these, you are told why."
            none="None"
            value={draft.check}
            options={numeric}
            onChange={(check) => change({ check })}
          />
        )}
        <div class="fields">
          {unitless.map(({ name }) => (
            <TextField
              label={`The unit of “${name}” (optional)`}
              hint="The Patient screen will show it."
              maxLength={100}
              value={wordsFor(draft.units, name)}
              onChange={(text) => change({ units: { ...draft.units, [name]: text } })}
            />
          ))}
        </div>
        <TextField
          label="Its name (optional)"
          hint={`It will be “${name}”.`}
          value={draft.name}
          onChange={(text) => change({ name: text })}
        />
      </Step>
      <p class="hint">
        {lackOf(draft.outcome, cohort.columns) ?? (!given && "Say which model it is, with all its numbers.")}
      </p>
    </Form>
  );
}
