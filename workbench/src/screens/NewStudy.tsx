import { answer, api } from "../api/client";
import { remedied } from "../api/remedies";
import { listCohorts } from "../api/results";
import { CohortField } from "../cohort/CohortField";
import { namesOf, type Cohort } from "../cohort/columns";
import { useRereading } from "../cohort/useUpload";
import { WithCohort } from "../cohort/WithCohort";
import { asOptions, SelectField, TextField } from "../components/Fields";
import { Form, resending, Step, watch } from "../components/Form";
import { Loaded } from "../components/Loaded";
import { More } from "../components/More";
import type { Follow } from "../components/Notes";
import { Page } from "../components/Page";
import { asName } from "../format";
import { useDraft } from "../hooks/useDraft";
import { useLoad } from "../hooks/useLoad";
import { ChangeFields } from "../question/ChangeFields";
import { ConditionFields } from "../question/ConditionFields";
import { FeatureFields } from "../question/FeatureFields";
import { lackOf, outcomeColumn } from "../question/outcome";
import { OutcomeFields } from "../question/OutcomeFields";
import { RowsFields } from "../question/RowsFields";
import { asCox, candidates, isUsed, NEW_STUDY, requestOf, wordsFor } from "../question/study";
import { leakingColumns, StudyCheck } from "../question/StudyCheck";
import { ThresholdField } from "../question/ThresholdField";

export function NewStudy({ cohortId }: { cohortId: string | null }) {
  return (
    <Page title="New study" above={<a href="#/studies">Studies</a>}>
      <WithCohort address="#/studies/new" id={cohortId}>
        {(cohort) => <Question cohort={cohort} />}
      </WithCohort>
    </Page>
  );
}

function Question({ cohort }: { cohort: Cohort }) {
  const [draft, change] = useDraft(NEW_STUDY);
  const isCox = Boolean(draft.outcome.changes_at);
  const second = !isCox && draft.validation_dataset_id;
  const secondIsThere = useLoad(
    async () => (await listCohorts()).some(({ id }) => id === second),
    second || "",
  );
  const request = !second || secondIsThere.value ? requestOf(cohort, draft) : null;
  const check = useLoad(
    async () => (request && !isCox ? answer(api.POST("/v1/study-checks", { body: request })) : null),
    JSON.stringify(request),
    400,
  );
  const rereading = useRereading(cohort);
  const asking = resending((options) => change(remedied(draft, NEW_STUDY, options)));
  const follow: Follow = (remedy) => asking(remedy) || rereading.follow(remedy);
  const column = outcomeColumn(draft.outcome);
  const title = wordsFor(draft.titles, column);
  const name = asName(
    draft.name.trim() || `${isCox ? "Cox regression" : title.trim() || column} in ${cohort.name}`,
  );
  const leaking = leakingColumns(check.value ?? undefined);
  const lacking = lackOf(draft.outcome, cohort.columns) ?? "Mend what is marked in red above.";
  async function start() {
    const body = { ...request!, name };
    watch(
      await answer(isCox ? api.POST("/v1/models", { body: asCox(body) }) : api.POST("/v1/studies", { body })),
    );
  }
  return (
    <Form
      long
      button={isCox ? "Fit a Cox regression" : "Start the study"}
      ready={Boolean(isCox ? request : check.value?.cohort)}
      follow={follow}
      refusal={check.problem ?? check.value?.refusal}
      onSubmit={start}
    >
      <Step title="All of them?" about="Without a condition, every row is used.">
        <RowsFields {...{ cohort, draft, change }} />
      </Step>
      <Step title="What do you want to predict?">
        <OutcomeFields
          columns={cohort.columns}
          draft={draft.outcome}
          onChange={(outcome) => change({ outcome })}
        />
        {column && (
          <TextField
            label="In words (optional)"
            hint="Such as “death in hospital”. The findings will call it that."
            maxLength={100}
            value={title}
            onChange={(words) => change({ titles: { ...draft.titles, [column]: words } })}
          />
        )}
      </Step>
      {column && (
        <>
          <Step
            title="From what?"
            about="Untick whatever isn’t yet known at the moment when you would want the prediction."
          >
            <FeatureFields {...{ cohort, draft, change, leaking }} />
            <ChangeFields
              columns={cohort.columns}
              features={namesOf(candidates(cohort, draft).filter((one) => isUsed(one, draft)))}
              draft={draft.outcome}
              onChange={(outcome) => change({ outcome })}
            />
          </Step>
          <Step title="How would it be used?" about="All of this is optional.">
            <div class="fields wide">
              {!isCox && (
                <>
                  <ThresholdField
                    value={draft.typedThreshold}
                    isRisk={draft.outcome.type !== "continuous"}
                    hint="The study then says whether acting on the model would help."
                    onChange={(typedThreshold) => change({ typedThreshold })}
                  />
                  <CohortField
                    label="A second cohort"
                    hint="Other patients, with the same columns, to test the finished model on."
                    none="None"
                    except={cohort.id}
                    at="/validation_dataset_id"
                    value={draft.validation_dataset_id ?? ""}
                    onChange={(id) => change({ validation_dataset_id: id || null })}
                  />
                </>
              )}
              <SelectField
                label="The column that identifies the patient"
                hint="If a patient can have several rows."
                none="Let plurisk look for it"
                at="/patient_id"
                options={asOptions(namesOf(cohort.columns))}
                value={draft.patient_id ?? ""}
                onChange={(chosen) => change({ patient_id: chosen || null })}
              />
              <TextField
                label={isCox ? "The model’s name" : "The study’s name"}
                hint={`It will be “${name}”.`}
                value={draft.name}
                onChange={(name) => change({ name })}
              />
            </div>
            {!isCox && (
              <More title="Hold some out, to test the finished model on" used={draft.validation_where.length}>
                <ConditionFields
                  cohortId={cohort.id}
                  columns={cohort.columns}
                  at="/validation_where"
                  add="Add a condition for holding out"
                  fate="are held out"
                  among={draft.where}
                  value={draft.validation_where}
                  onChange={(validation_where) => change({ validation_where })}
                />
              </More>
            )}
          </Step>
          <Step title="Before it starts">
            {request && isCox ? (
              <p>It will fit one Cox regression, in which each change counts from its own time on.</p>
            ) : request ? (
              <Loaded of={check} waiting="Looking for leaks and identifiers…">
                {(value) => value && <StudyCheck check={value} follow={follow} />}
              </Loaded>
            ) : (
              <p>{lacking}</p>
            )}
            {rereading.status}
          </Step>
        </>
      )}
    </Form>
  );
}
