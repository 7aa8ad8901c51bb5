import { answer, api, at } from "../api/client";
import { CohortField } from "../cohort/CohortField";
import { RadioField } from "../components/Fields";
import { Form, watch } from "../components/Form";
import { useDraft } from "../hooks/useDraft";
import { FollowUpPage } from "../library/FollowUpPage";

const METHODS = [
  ["auto", "No more than the data call for", "A test chooses among no change and the two below"],
  ["intercept", "Shift all predictions up or down", "For a model that is too high or too low throughout"],
  ["slope", "Shift and stretch them", "For a model that is too extreme or too timid"],
] as const;

export function NewRecalibration({ id }: { id: string }) {
  const [{ cohortId, method }, change] = useDraft({
    cohortId: "",
    method: "auto" as (typeof METHODS)[number][0],
  });
  return (
    <FollowUpPage
      title="Recalibration"
      lead="This makes a new model, whose predictions are fitted to your patients’ outcomes. The old one stays as it is."
      fetch={() => answer(api.GET("/v1/models/{id}", at(id)))}
    >
      {(model, name) => {
        const body = { name, method, dataset_id: cohortId || model.dataset_id };
        return (
          <Form
            button="Recalibrate"
            amends
            onSubmit={async (amended) =>
              watch(
                await answer(api.POST("/v1/models/{id}/recalibrations", { ...at(id), body: amended(body) })),
              )
            }
          >
            <CohortField
              label="To which patients?"
              value={body.dataset_id}
              onChange={(chosen) => change({ cohortId: chosen })}
            />
            <RadioField
              label="How much may change?"
              value={method}
              options={METHODS}
              onChange={(chosen) => change({ method: chosen })}
            />
          </Form>
        );
      }}
    </FollowUpPage>
  );
}
