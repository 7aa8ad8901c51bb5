import type { Schemas } from "../api/client";
import { Loaded } from "../components/Loaded";
import { useLoad } from "../hooks/useLoad";
import { Figure } from "../report/Figure";
import { explain, type Predictor, type Row } from "./predictor";

/** A patient's sentences open with the prediction, which stands above already. */
const withoutPrediction = (figure: Schemas["FigureDocument"]) => ({
  ...figure,
  views: figure.views.map((view) => ({ ...view, sentences: view.sentences.slice(1) })),
});

export function Drivers({ predictor, row, force }: { predictor: Predictor; row: Row; force: boolean }) {
  return (
    <section class="card">
      <h2>What drives it</h2>
      <Loaded
        of={useLoad(() => explain(predictor, row, force))}
        waiting="Working that out. The first patient after a start takes longest…"
      >
        {({ figures, theme }) =>
          figures.length ? (
            <>
              <p class="about">
                This describes the model, not causes: changing a factor need not change the patient’s outcome.
              </p>
              {figures.map((figure) => (
                <Figure figure={withoutPrediction(figure)} theme={theme} warned />
              ))}
            </>
          ) : (
            <p>No factor is named, since no signal was shown.</p>
          )
        }
      </Loaded>
    </section>
  );
}
