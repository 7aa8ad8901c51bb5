import { answer, api, at } from "../api/client";
import { monitorAddress } from "../api/kinds";
import { FOR_ALIAS, labelOf } from "../api/results";
import { NextSteps } from "../components/Page";
import { MadeFrom } from "../library/MadeFrom";
import { ResultPage } from "../library/ResultPage";
import { SqlDownload } from "../library/SqlDownload";
import { Report } from "../report/Report";
import { useMayWrite } from "../session";

export function Model({ id }: { id: string }) {
  const mayWrite = useMayWrite();
  const here = `#/models/${id}`;
  return (
    <ResultPage predicts fetch={() => answer(api.GET("/v1/models/{id}", at(id)))}>
      {(model) => (
        <Report
          id={id}
          next={
            <>
              <NextSteps
                steps={[
                  Boolean(labelOf(model, FOR_ALIAS)) && [
                    monitorAddress(labelOf(model, FOR_ALIAS)!),
                    `Back to “${labelOf(model, FOR_ALIAS)}”`,
                    "Move the alias to this model, or try it beside the old one",
                  ],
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
                  mayWrite && [
                    `#/models?serve=${id}`,
                    "Serve it",
                    "Point an alias at it, for other systems to call",
                  ],
                ]}
              />
              <SqlDownload model={model} />
              <MadeFrom result={model} />
            </>
          }
        />
      )}
    </ResultPage>
  );
}
