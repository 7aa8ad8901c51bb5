import { useMemo } from "preact/hooks";
import { answer, api, at, type Schemas } from "../api/client";
import { remedied } from "../api/remedies";
import { listCohorts, titleOf } from "../api/results";
import { fetchCohort, namesOf, type Cohort } from "../cohort/columns";
import { Cells } from "../components/Cells";
import { asOptions, RadioField, SelectField, TextField, TicksField } from "../components/Fields";
import { Form, resending, Step, watch } from "../components/Form";
import { Loaded } from "../components/Loaded";
import { ProblemNote, Warnings, type Follow } from "../components/Notes";
import { Empty, Page } from "../components/Page";
import { InWords } from "../extraction/InWords";
import { NEW_EXTRACTION, requestOf, type Draft, type Tables } from "../extraction/recipe";
import { EntryFields, EventFields, IndexFields, Pairs, TableField } from "../extraction/RecipeFields";
import { TimeLine } from "../extraction/TimeLine";
import { asName, counted } from "../format";
import { useDraft } from "../hooks/useDraft";
import { useLoad } from "../hooks/useLoad";
import { codesOf, withEntry } from "../lists";

type Uploaded = Awaited<ReturnType<typeof listCohorts>>;

const PRESETS = [
  ["omop", "OMOP"],
  ["meds", "MEDS"],
] as const;
const OUTCOMES = [
  ["event", "An event after the prediction", "Such as a death, or a readmission"],
  ["column", "A column of the table in step 2", "Such as “died in hospital”"],
  ["none", "There is none yet"],
] as const;

export function NewExtraction({ fromId }: { fromId: string | null }) {
  const load = useLoad(async () => {
    const source = fromId ? await answer(api.GET("/v1/datasets/{id}", at(fromId))) : undefined;
    const { tables = {}, recipe = {} } = (source?.provenance.request ?? {}) as Partial<Draft>;
    return { uploaded: await listCohorts(), first: { ...NEW_EXTRACTION, tables, recipe } };
  });
  return (
    <Page
      title="Build a cohort"
      above={<a href="#/cohorts">Cohorts</a>}
      lead="From stays, results and codes, plurisk makes one row for each prediction, with only what was known by then."
    >
      <Loaded of={load}>
        {(found) =>
          found.uploaded.length ? (
            <div class="steps">
              <Builder {...found} />
            </div>
          ) : (
            <Empty title="There is no table yet">
              First <a href="#/cohorts">upload each table</a>, as it was exported.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

/** The tables that have been fetched so far. */
function useTables(files: Draft["tables"], uploaded: Uploaded) {
  const fetched = useMemo(() => new Map<string, Cohort>(), []);
  const firsts = Object.entries(files).map(([name, ids]) => [name, codesOf(ids)[0]!] as const);
  const there = firsts.filter(([, id]) => uploaded.some((one) => one.id === id));
  const load = useLoad(async () => {
    for (const [, id] of there) if (!fetched.has(id)) fetched.set(id, await fetchCohort(id));
    return true;
  }, JSON.stringify(files));
  const tables: Tables = new Map(
    there.flatMap(([name, id]) => (fetched.has(id) ? [[name, fetched.get(id)!]] : [])),
  );
  return { tables, load };
}

/** A table is called after its file, and keeps that name while it is ticked. */
function named(ids: string[], before: Draft["tables"], uploaded: Uploaded): Draft["tables"] {
  const kept = Object.entries(before).map(
    ([name, own]) => [name, codesOf(own).filter((id) => ids.includes(id))] as const,
  );
  const tables = new Map(kept.filter(([, own]) => own.length));
  for (const one of uploaded.filter(
    ({ id }) => ids.includes(id) && ![...tables.values()].flat().includes(id),
  )) {
    let name = one.name.replace(/(\.\w+)+$/, "").slice(0, 100) || "table";
    while (tables.has(name)) name += " again";
    tables.set(name, [one.id]);
  }
  return Object.fromEntries(tables);
}

function Builder({ uploaded, first }: { uploaded: Uploaded; first: Draft }) {
  const [draft, change] = useDraft(first);
  const { recipe } = draft;
  const { index, features = [], outcome, patient_id: patientId } = recipe;
  const amend = (changed: Draft["recipe"]) => change({ recipe: { ...recipe, ...changed } });
  const { tables, load } = useTables(draft.tables, uploaded);
  const asked = requestOf(draft, tables);
  const request = typeof asked === "string" || !load.value ? null : asked;
  const check = useLoad(
    async () => request && answer(api.POST("/v1/extraction-checks", { body: request })),
    JSON.stringify(request),
    800,
  );
  const follow = resending((options) => change(remedied(draft, NEW_EXTRACTION, options)));
  const own = tables.get(index?.table ?? "")?.columns ?? [];
  const name = asName(draft.name.trim() || `Cohort from ${index?.table ?? "records"}`);
  const shared = { tables, patientId };
  return (
    <Form
      long
      button="Build the cohort"
      ready={Boolean(check.value && !check.value.refusal)}
      follow={follow}
      refusal={check.problem ?? check.value?.refusal}
      onSubmit={async () => watch(await answer(api.POST("/v1/extractions", { body: { ...request!, name } })))}
    >
      <Step title="Which tables?">
        <TicksField
          label="The records are in"
          hint={
            <>
              If one isn’t listed, <a href="#/cohorts">upload it</a> first.
            </>
          }
          options={uploaded.map((one) => [one.id, titleOf(one), counted(one.row_count, "row")])}
          value={Object.values(draft.tables)
            .flat()
            .filter((id) => uploaded.some((one) => one.id === id))}
          onChange={(ids) => change({ tables: named(ids, draft.tables, uploaded) })}
        />
        <SelectField
          label="They follow a standard"
          hint="It then fills in whatever you leave out."
          none="No"
          options={PRESETS}
          value={recipe.preset ?? ""}
          onChange={(preset) => amend({ preset: preset || undefined })}
        />
        <ProblemNote problem={load.problem} />
      </Step>
      {tables.size > 0 && (
        <>
          <Step title="When is the prediction made?">
            <div class="fields">
              <TableField
                label="For each row of"
                none={recipe.preset ? "The standard’s own table" : undefined}
                tables={tables}
                value={index?.table}
                onChange={(table) =>
                  amend({
                    index: table ? { table } : undefined,
                    patient_id: tables.get(table)?.columns.find((one) => one.identifier)?.name,
                  })
                }
              />
              {index && (
                <>
                  <SelectField
                    label="The column that identifies the patient"
                    at="/recipe/patient_id"
                    options={asOptions(namesOf(own))}
                    value={patientId ?? ""}
                    onChange={(patient_id) => amend({ patient_id })}
                  />
                  <SelectField
                    label="The column that identifies the stay"
                    hint="Only if the other tables are to be matched on it."
                    none="None"
                    at="/recipe/stay_id"
                    options={asOptions(namesOf(own))}
                    value={recipe.stay_id ?? ""}
                    onChange={(stay_id) => amend({ stay_id: stay_id || undefined })}
                  />
                </>
              )}
            </div>
            {index && <IndexFields {...shared} value={index} onChange={(index) => amend({ index })} />}
          </Step>
          <Step title="What is known by then?" about="Each set of features reads one table, over one window.">
            {features.map((entry, k) => (
              <EntryFields
                {...shared}
                key={`${k} ${features.length} ${entry.table}`}
                position={k}
                value={entry}
                onChange={(changed) => amend({ features: withEntry(features, k, changed) })}
                onRemove={() => amend({ features: withEntry(features, k) })}
              />
            ))}
            <div class="buttons small conditions">
              <button type="button" onClick={() => amend({ features: [...features, { table: "" }] })}>
                Add features
              </button>
            </div>
            <Pairs
              add="Work out a column"
              labels={["The new column’s name", "Its formula"]}
              hint="Such as years(moment - born), or weight_last / (height / 100) ** 2"
              at="/recipe/derived"
              value={Object.entries(recipe.derived ?? {})}
              onChange={(pairs) => amend({ derived: Object.fromEntries(pairs) })}
            />
          </Step>
          <Step title="What is to be predicted?">
            <RadioField
              label="The outcome is"
              options={OUTCOMES}
              value={!outcome ? "none" : outcome.column === undefined ? "event" : "column"}
              onChange={(kind) =>
                amend({ outcome: { none: undefined, column: { column: "" }, event: {} }[kind] })
              }
            />
            {outcome?.column !== undefined ? (
              <SelectField
                label="The column that holds the outcome"
                at="/recipe/outcome"
                options={asOptions([...namesOf(own), ...Object.keys(recipe.derived ?? {})])}
                value={outcome.column}
                onChange={(column) => amend({ outcome: { column } })}
              />
            ) : (
              outcome && (
                <EventFields
                  {...shared}
                  index={index}
                  value={outcome}
                  onChange={(outcome) => amend({ outcome })}
                />
              )
            )}
          </Step>
          <Step title="Before it is built">
            {index && <TimeLine recipe={recipe} />}
            {typeof asked === "string" ? (
              <p>{asked}</p>
            ) : (
              <Loaded of={check} waiting="Trying it on the first patients…">
                {(value) => value && <Preview {...value} follow={follow} />}
              </Loaded>
            )}
            <TextField
              label="The cohort’s name"
              hint={`It will be “${name}”.`}
              value={draft.name}
              onChange={(name) => change({ name })}
            />
          </Step>
        </>
      )}
    </Form>
  );
}

function Preview({ refusal, preview, follow }: Schemas["ExtractionCheck"] & { follow: Follow }) {
  if (refusal) return <ProblemNote problem={refusal} follow={follow} />;
  if (!preview) return <p>The recipe fits the tables’ columns. They are too large for a preview.</p>;
  const { columns, rows, whole, warnings } = preview;
  return (
    <div class="conditions">
      <InWords {...preview} />
      <figure class="conditions">
        <h3>The first rows, of {counted(columns.length, "column")}</h3>
        {!whole && (
          <p class="hint">
            The columns were chosen on the first 2,000 rows. The whole cohort may get others.
          </p>
        )}
        <Cells
          title="The first rows"
          columns={columns}
          rows={rows.map((row) => columns.map((name) => row[name]))}
        />
      </figure>
      <Warnings title="Worth knowing first" notices={warnings} follow={follow} />
    </div>
  );
}
