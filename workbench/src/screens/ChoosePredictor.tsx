import { listEverything, predictors } from "../api/results";
import { Loaded } from "../components/Loaded";
import { Empty, Page } from "../components/Page";
import { useLoad } from "../hooks/useLoad";
import { ResultList } from "../library/ResultList";

export function ChoosePredictor() {
  return (
    <Page title="Predict for a patient" lead="Choose the study or the model to ask.">
      <Loaded of={useLoad(listEverything)}>
        {(all) =>
          predictors(all).length ? (
            <ResultList results={predictors(all)} cohorts={all} address={(id) => `#/patient/${id}`} />
          ) : (
            <Empty title="There is no model yet">
              A finished <a href="#/studies">study</a> gives one.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
