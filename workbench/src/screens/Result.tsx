import { answer, api, at } from "../api/client";
import { addressOf, prefixOf } from "../api/kinds";
import { stepTitle } from "../api/parts";
import { fetchResult } from "../api/results";
import { Loaded } from "../components/Loaded";
import { listed } from "../format";
import { useLoad } from "../hooks/useLoad";
import { Download } from "../library/ResultActions";
import { ResultPage } from "../library/ResultPage";
import { Report } from "../report/Report";

/** Any result whose screen is its report. */
export function Result({ id }: { id: string }) {
  return (
    <ResultPage predicts={prefixOf(id) === "set"} fetch={() => fetchResult(id)}>
      {() => <Report id={id} next={prefixOf(id) === "alt" && <SimplerModels id={id} />} />}
    </ResultPage>
  );
}

function SimplerModels({ id }: { id: string }) {
  return (
    <Loaded of={useLoad(() => answer(api.GET("/v1/alternatives/{id}", at(id))))}>
      {({ steps, recommended, study_id }) => (
        <section class="made-from">
          <h2>Use one of them</h2>
          <ul class="rows card">
            {steps.map((step) => {
              const [{ model_id, form, features, as_good }, title] = [step, stepTitle(step)];
              return (
                <li>
                  <div>
                    <a href={addressOf(model_id)}>{title}</a>{" "}
                    {model_id === recommended?.model_id && <span class="chip good">Recommended</span>}
                    {!as_good && <span class="chip doubt">Not shown to be as good</span>}
                    <p class="hint">{listed(features)}</p>
                  </div>
                  <div class="buttons small">
                    <a class="button" href={`#/patient/${model_id}`} aria-label={`Predict with ${title}`}>
                      Predict
                    </a>
                    {form === "points" && (
                      <Download id={model_id} title={title} label="Save the card to print" />
                    )}
                  </div>
                </li>
              );
            })}
          </ul>
          <p>
            <a href={addressOf(study_id)}>Back to the study</a>
          </p>
        </section>
      )}
    </Loaded>
  );
}
