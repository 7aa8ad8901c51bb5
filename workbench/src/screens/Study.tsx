import { answer, api, at, type Schemas } from "../api/client";
import { NextSteps } from "../components/Page";
import { MadeFrom } from "../library/MadeFrom";
import { ResultPage } from "../library/ResultPage";
import { Report } from "../report/Report";
import { useMayWrite } from "../session";

export function Study({ id }: { id: string }) {
  return (
    <ResultPage predicts fetch={() => answer(api.GET("/v1/studies/{id}", at(id)))}>
      {(study) => <Report id={id} verdict={study.verdict} next={<FromHere study={study} />} />}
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
          mayWrite && [`${here}/validation`, "A validation", "Does it hold for other patients?"],
        ]}
      />
      <MadeFrom result={study} parts={[study.consensus_model_id, study.rashomon_set_id]} />
    </>
  );
}
