import { listCohorts } from "../api/results";
import { FileDrop } from "../cohort/FileDrop";
import { Loaded } from "../components/Loaded";
import { Empty, Page } from "../components/Page";
import { useLoad } from "../hooks/useLoad";
import { Running } from "../library/JobEntry";
import { ResultList } from "../library/ResultList";
import { useMayWrite } from "../session";

export function Cohorts() {
  const cohorts = useLoad(listCohorts);
  const mayWrite = useMayWrite();
  return (
    <Page
      title="Cohorts"
      lead="A cohort is a table of patients whose outcome is known. Every study starts from one."
      actions={
        mayWrite && (
          <a class="button" href="#/cohorts/new">
            Build one from several tables
          </a>
        )
      }
    >
      {mayWrite && <FileDrop offerDemo={cohorts.value?.length === 0} />}
      <Running only={({ kind }) => kind === "dataset"} onResult={cohorts.reload} />
      <Loaded of={cohorts}>
        {(all) =>
          all.length ? (
            <>
              <h2>Uploaded</h2>
              <ResultList results={all} />
            </>
          ) : (
            !mayWrite && <Empty title="No cohort yet">Someone with a write key can upload one.</Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
