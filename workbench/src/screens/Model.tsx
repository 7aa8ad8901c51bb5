import { answer, api, at } from "../api/client";
import { NextSteps } from "../components/Page";
import { MadeFrom } from "../library/MadeFrom";
import { ResultPage } from "../library/ResultPage";
import { Report } from "../report/Report";
import { useMayWrite } from "../session";

export function Model({ id }: { id: string }) {
  const mayWrite = useMayWrite();
  const here = `#/models/${id}`;
  return (
    <ResultPage fetch={() => answer(api.GET("/v1/models/{id}", at(id)))}>
      {(model) => (
        <Report
          id={id}
          next={
            <>
              <NextSteps
                steps={[
                  [`#/patient/${id}`, "Predict for a patient", "The prediction, and what drives it"],
                  mayWrite && [`${here}/over-time`, "Check it over time", "Has it drifted?"],
                  mayWrite && [
                    `${here}/validation`,
                    "Check it elsewhere",
                    "Does it hold for other patients?",
                  ],
                  mayWrite &&
                    model.outcome.type !== "multiclass" && [
                      `${here}/recalibration`,
                      "Recalibrate it",
                      "Mend predictions that run high or low",
                    ],
                  mayWrite && ["#/models", "Serve it", "Point an alias at it, for other systems to call"],
                ]}
              />
              <MadeFrom result={model} />
            </>
          }
        />
      )}
    </ResultPage>
  );
}
