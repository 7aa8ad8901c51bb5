import { listCohorts } from "../api/results";
import { FileDrop } from "../cohort/FileDrop";
import { Loaded } from "../components/Loaded";
import { Empty, Page } from "../components/Page";
import { useLoad } from "../hooks/useLoad";
import { ResultList } from "../library/ResultList";
import { useMayWrite } from "../session";

export function Cohorts() {
  const cohorts = useLoad(listCohorts);
  const mayWrite = useMayWrite();
  return (
    <Page
      title="Cohorts"
      lead="A cohort is a table of patients whose outcome is known. Every study starts from one."
    >
      {mayWrite && <FileDrop offerDemo={cohorts.value?.length === 0} />}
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
