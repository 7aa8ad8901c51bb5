import { KINDS } from "../api/kinds";
import { listAll, listCohorts } from "../api/results";
import { Loaded } from "../components/Loaded";
import { Empty, Page } from "../components/Page";
import { useLoad } from "../hooks/useLoad";
import { Running } from "../library/JobEntry";
import { ResultList } from "../library/ResultList";
import { useMayWrite } from "../session";

export function Studies() {
  const found = useLoad(() => Promise.all([listAll(KINDS.stu), listCohorts()]));
  return (
    <Page
      title="Studies"
      lead="A study finds the models that predict an outcome as well as any, averages them, and says what the data support."
      actions={
        useMayWrite() && (
          <a class="button primary" href="#/studies/new">
            New study
          </a>
        )
      }
    >
      <Running only={({ kind }) => kind === "study"} onResult={found.reload} />
      <Loaded of={found}>
        {([studies, cohorts]) =>
          studies.length ? (
            <ResultList results={studies} cohorts={cohorts} />
          ) : (
            <Empty title="No finished study yet" />
          )
        }
      </Loaded>
    </Page>
  );
}
