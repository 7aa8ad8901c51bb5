import { answer, api, at, type Schemas } from "../api/client";
import { SelectField } from "../components/Fields";
import { Form, watch } from "../components/Form";
import { Some } from "../components/Some";
import { useDraft } from "../hooks/useDraft";
import { FollowUpPage } from "../library/FollowUpPage";

const EXPECTED = [
  ["increasing", "More never lowers the prediction"],
  ["decreasing", "More never raises the prediction"],
  ["unused", "It shouldn’t matter"],
] as const;

async function fetchStudy(id: string) {
  const study = await answer(api.GET("/v1/studies/{id}", at(id)));
  const { features } = await answer(api.GET("/v1/models/{id}/features", at(study.consensus_model_id)));
  return { ...study, features: features.sort((a, b) => Number(b.leading) - Number(a.leading)) };
}

export function NewReview({ id }: { id: string }) {
  const [{ expectations }, change] = useDraft({ expectations: [] as Schemas["Expectation"][] });
  const expect = (feature: string, shape: Schemas["Expectation"]["shape"] | "") =>
    change({
      expectations: [
        ...expectations.filter((one) => one.feature !== feature),
        ...(shape ? [{ feature, shape }] : []),
      ],
    });
  return (
    <FollowUpPage
      title="Review"
      lead="Say what you know of any of these features. plurisk then shows which of the study’s models go against it, and where."
      fetch={() => fetchStudy(id)}
    >
      {(study, name) => (
        <Form
          button="Review the models"
          ready={expectations.length > 0}
          onSubmit={async () =>
            watch(
              await answer(
                api.POST("/v1/rashomon-sets/{id}/reviews", {
                  ...at(study.rashomon_set_id),
                  body: { name, expectations },
                }),
              ),
            )
          }
        >
          <Some of={study.features} first={24}>
            {(shown) => (
              <div class="fields wide">
                {shown.map(({ name, title, levels }) => (
                  <SelectField
                    label={title ?? name}
                    none="No opinion"
                    value={expectations.find((one) => one.feature === name)?.shape ?? ""}
                    options={levels ? EXPECTED.slice(2) : EXPECTED}
                    onChange={(shape) => expect(name, shape)}
                  />
                ))}
              </div>
            )}
          </Some>
        </Form>
      )}
    </FollowUpPage>
  );
}
