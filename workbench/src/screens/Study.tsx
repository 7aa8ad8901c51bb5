import { answer, api, at, type Schemas } from "../api/client";
import { NextSteps } from "../components/Page";
import { MadeFrom } from "../library/MadeFrom";
import { ResultPage } from "../library/ResultPage";
import { Report } from "../report/Report";
import { useMayWrite } from "../session";

const ANSWERS = {
  free: { tone: "good", title: "What you expect costs next to nothing" },
  costly: { tone: "bad", title: "What you expect has a clear cost" },
  unclear: { tone: "doubt", title: "The data can’t tell what your expectation costs" },
};

const revisionLead = ({ answer, parent_id }: Schemas["Revision"]) => ({
  ...ANSWERS[answer],
  topic: "The revision",
  after: (
    <p>
      The rest of this page is the revised study. <a href={`#/studies/${parent_id}`}>The study before it</a>{" "}
      stays as it was.
    </p>
  ),
});

export function Study({ id }: { id: string }) {
  const mayWrite = useMayWrite();
  return (
    <ResultPage predicts fetch={() => answer(api.GET("/v1/studies/{id}", at(id)))}>
      {(study) => (
        <Report
          id={id}
          verdict={study.verdict}
          lead={study.revision ? revisionLead(study.revision) : undefined}
          next={<FromHere study={study} />}
          underCurve={(feature) =>
            mayWrite &&
            study.features.includes(feature) && (
              <p class="made-from">
                <a href={`#/studies/${id}/revision?${new URLSearchParams({ feature })}`}>
                  Does this curve look wrong? Say what you expect
                </a>
              </p>
            )
          }
        />
      )}
    </ResultPage>
  );
}

function FromHere({ study }: { study: Schemas["Study"] }) {
  const here = `#/studies/${study.id}`;
  const mayWrite = useMayWrite();
  const worthMore = mayWrite && study.verdict !== "no_signal";
  const isRisk = ["binary", "time_to_event"].includes(study.outcome.type);
  return (
    <>
      <NextSteps
        steps={[
          mayWrite &&
            study.verdict === "not_validated" &&
            study.outcome.type !== "multiclass" && [
              `#/models/${study.consensus_model_id}/recalibration`,
              "A recalibration",
              "Fit its predictions to the second cohort",
            ],
          worthMore && [`${here}/alternatives`, "Simpler alternatives", "Would fewer features do as well?"],
          worthMore && isRisk && [`${here}/score-card`, "A score card", "Points to add up at the bedside"],
          worthMore && [`${here}/review`, "A review", "Do the models agree with what you know?"],
          worthMore && [`${here}/revision`, "A revision", "Hold the models to what you know"],
          mayWrite && [`${here}/validation`, "A validation", "Does it hold for other patients?"],
          mayWrite &&
            study.verdict === "supported" && [
              `#/models?serve=${study.id}`,
              "Serve it",
              "For other systems to call",
            ],
        ]}
      />
      <MadeFrom result={study} parts={[study.consensus_model_id, study.rashomon_set_id]} />
    </>
  );
}
