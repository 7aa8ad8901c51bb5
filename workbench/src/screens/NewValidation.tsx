import { answer, api, at, type Schemas } from "../api/client";
import { prefixOf } from "../api/kinds";
import { CohortField } from "../cohort/CohortField";
import { fetchCohort, namesOf } from "../cohort/columns";
import { asOptions, SelectField } from "../components/Fields";
import { Form, watch } from "../components/Form";
import { Loaded } from "../components/Loaded";
import { faultOf, typedThreshold } from "../format";
import { useDraft } from "../hooks/useDraft";
import { useLoad } from "../hooks/useLoad";
import { FollowUpPage } from "../library/FollowUpPage";
import { ALL_ROWS, RowsFields, rowsOf } from "../question/RowsFields";
import { NO_DATE, OverTimeFields, overTimeOf } from "../question/OverTimeFields";
import { ThresholdField } from "../question/ThresholdField";

type Source = Schemas["Study"] | Schemas["ModelSummary"];

/** Of a study or a model, on another cohort or over time. */
export function NewValidation({ id, overTime }: { id: string; overTime: boolean }) {
  const fetch = (): Promise<Source> =>
    prefixOf(id) === "stu"
      ? answer(api.GET("/v1/studies/{id}", at(id)))
      : answer(api.GET("/v1/models/{id}", at(id)));
  return (
    <FollowUpPage
      title={overTime ? "Check over time" : "Validation"}
      lead={
        overTime
          ? "plurisk judges the predictions in each period, and tests whether later periods differ from earlier ones."
          : "plurisk judges the predictions on other patients. Their file needs the same features and outcome."
      }
      fetch={fetch}
    >
      {(source, name) => <Settings {...{ source, name, overTime }} />}
    </FollowUpPage>
  );
}

function Settings({ source, name, overTime }: { source: Source; name: string; overTime: boolean }) {
  const [draft, change] = useDraft({
    cohortId: overTime ? source.dataset_id : "",
    ...NO_DATE,
    ...ALL_ROWS,
    group: "",
    threshold: "",
  });
  const { cohortId } = draft;
  const cohort = useLoad(async () => (cohortId ? fetchCohort(cohortId) : null), cohortId);
  const isRisk = source.outcome.type !== "continuous" && !("gives_points" in source && source.gives_points);
  const [typed, dated] = [typedThreshold(draft.threshold, isRisk), overTimeOf(draft)];
  const rows = cohort.value && rowsOf(cohort.value, draft);
  const isStudy = "verdict" in source;
  async function submit(amended: <T extends object>(request: T) => T) {
    if (typed instanceof Error || dated instanceof Error) return;
    const threshold = typed ?? (isStudy ? source.threshold : null);
    const body = {
      ...rows,
      name,
      model_ids: isStudy ? [source.consensus_model_id, source.benchmark_model_id] : [source.id],
      dataset_id: cohortId === source.dataset_id ? null : cohortId,
      thresholds: threshold === null ? null : [threshold],
      subgroups: draft.group ? [draft.group] : [],
      over_time: dated,
    };
    watch(await answer(api.POST("/v1/evaluations", { body: amended(body) })));
  }
  const ready = Boolean(rows && (draft.date || !overTime) && !faultOf(typed) && !faultOf(dated));
  return (
    <Form amends button="Check it" ready={ready} onSubmit={submit}>
      <CohortField
        label="On which patients?"
        except={overTime ? undefined : source.dataset_id}
        value={cohortId}
        onChange={(id) => change({ cohortId: id, date: "", group: "", where: [], weights: null })}
      />
      <Loaded of={cohort}>
        {(value) =>
          value && (
            <>
              <RowsFields cohort={value} {...{ draft, change }} />
              <div class="fields wide">
                <OverTimeFields
                  label={overTime ? "The date of each prediction" : "Also over time, by this date (optional)"}
                  none={overTime ? undefined : "No"}
                  columns={value.columns}
                  outcome={source.outcome}
                  draft={draft}
                  onChange={change}
                />
                <SelectField
                  label="Also by subgroup (optional)"
                  none="No"
                  value={draft.group}
                  options={asOptions(
                    namesOf(value.columns.filter((one) => one.distinct > 1 && one.distinct <= 12)),
                  )}
                  onChange={(group) => change({ group })}
                />
                <ThresholdField
                  value={draft.threshold}
                  isRisk={isRisk}
                  hint={isStudy && source.threshold !== null ? "If empty, the study’s own." : "Optional."}
                  onChange={(threshold) => change({ threshold })}
                />
              </div>
            </>
          )
        }
      </Loaded>
    </Form>
  );
}
