import { answer, api, at, type Schemas } from "../api/client";
import { FOR_ALIAS } from "../api/results";
import { CohortField } from "../cohort/CohortField";
import { fetchCohort } from "../cohort/columns";
import { RadioField } from "../components/Fields";
import { Form, watch } from "../components/Form";
import { faultOf } from "../format";
import { useDraft } from "../hooks/useDraft";
import { useLoad } from "../hooks/useLoad";
import { FollowUpPage } from "../library/FollowUpPage";
import { ALL_ROWS, RowsFields, rowsOf } from "../question/RowsFields";
import { NO_DATE, OverTimeFields, overTimeOf } from "../question/OverTimeFields";

const METHODS = [
  ["auto", "No more than the data call for", "A test chooses among no change and the two below"],
  ["intercept", "Shift all predictions up or down", "For a model that is too high or too low throughout"],
  ["slope", "Shift and stretch them", "For a model that is too extreme or too timid"],
] as const;

const PATIENTS = [
  ["recent", "Those since calibration last changed", "All of them, if it never did"],
  ["all", "All of them, whatever changed", "The result may then fit no period"],
] as const;

export function NewRecalibration({
  id,
  cohortId,
  alias,
}: {
  id: string;
  cohortId: string | null;
  alias: string | null;
}) {
  return (
    <FollowUpPage
      title="Recalibration"
      lead="This makes a new model, whose predictions are fitted to your patients’ outcomes. The old one stays as it is."
      fetch={() => answer(api.GET("/v1/models/{id}", at(id)))}
    >
      {(model, name) => <Settings {...{ model, name, alias }} first={cohortId ?? model.dataset_id} />}
    </FollowUpPage>
  );
}

function Settings({
  model,
  name,
  first,
  alias,
}: {
  alias: string | null;
  model: Schemas["ModelSummary"];
  name: string;
  first: string;
}) {
  const [draft, change] = useDraft({
    cohortId: first,
    method: "auto" as (typeof METHODS)[number][0],
    patients: "recent" as (typeof PATIENTS)[number][0],
    ...NO_DATE,
    ...ALL_ROWS,
  });
  const { cohortId, method } = draft;
  const cohort = useLoad(() => fetchCohort(cohortId), cohortId);
  const rows = cohort.value && rowsOf(cohort.value, draft);
  const pool = draft.patients === "all";
  const dated = pool ? null : overTimeOf(draft);
  async function submit(amended: <T extends object>(request: T) => T) {
    if (dated instanceof Error) return;
    // An alias's log counts time from the prediction, whatever the model's own cohort did.
    const timing = cohort.value!.warnings.find(({ code }) => code === "time_from_prediction")?.remedies?.[0]
      ?.options;
    const labels = alias ? { [FOR_ALIAS]: alias } : undefined;
    const body = amended({
      ...rows,
      ...timing,
      labels,
      name,
      method,
      pool,
      dataset_id: cohortId,
      over_time: dated,
    });
    watch(await answer(api.POST("/v1/models/{id}/recalibrations", { ...at(model.id), body })));
  }
  return (
    <Form amends button="Recalibrate" ready={Boolean(rows) && !faultOf(dated)} onSubmit={submit}>
      <CohortField
        label="To which patients?"
        value={cohortId}
        onChange={(chosen) =>
          change({ cohortId: chosen || model.dataset_id, date: "", where: [], weights: null })
        }
      />
      {cohort.value && <RowsFields cohort={cohort.value} {...{ draft, change }} />}
      <RadioField
        label="How much may change?"
        value={method}
        options={METHODS}
        onChange={(chosen) => change({ method: chosen })}
      />
      <RadioField
        label="If the cohort has dates, which patients count?"
        value={draft.patients}
        options={PATIENTS}
        onChange={(patients) => change({ patients })}
      />
      {!pool && cohort.value && (
        <div class="fields wide">
          <OverTimeFields
            label="The date of each prediction (optional)"
            none="Find it for me"
            columns={cohort.value.columns}
            outcome={model.outcome}
            draft={draft}
            onChange={change}
          />
        </div>
      )}
    </Form>
  );
}
