import { Loaded } from "../components/Loaded";
import { useLoad } from "../hooks/useLoad";
import { Figure } from "../report/Figure";
import { explain, type Predictor, type Row } from "./predictor";

export function Drivers({ predictor, row }: { predictor: Predictor; row: Row }) {
  return (
    <section class="card">
      <h2>What drives it</h2>
      <Loaded of={useLoad(() => explain(predictor, row))} waiting="Working that out…">
        {({ figures, theme }) =>
          figures.length ? (
            <>
              <p class="about">
                This describes the model, not causes: changing a factor need not change the patient’s outcome.
              </p>
              {figures.map((figure) => (
                <Figure figure={figure} theme={theme} />
              ))}
            </>
          ) : (
            <p>No factor is named, since the model wasn’t shown to do better than the average.</p>
          )
        }
      </Loaded>
    </section>
  );
}
