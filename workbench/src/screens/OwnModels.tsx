import { listEverything, withoutParts } from "../api/results";
import { Loaded } from "../components/Loaded";
import { Empty, Page } from "../components/Page";
import { useLoad } from "../hooks/useLoad";
import { Aliases, listAliases } from "../library/Aliases";
import { ResultList } from "../library/ResultList";
import { useMayWrite } from "../session";

export function OwnModels({ toServe }: { toServe: string | null }) {
  async function load() {
    const shown = [toServe, ...(await listAliases()).map(({ target_id }) => target_id)];
    return listEverything(({ id }) => shown.includes(id));
  }
  return (
    <Page
      title="Own models"
      lead="Check a vendor’s score or a published equation on your patients, watch it over time, mend it, and serve it."
      actions={
        useMayWrite() && (
          <a class="button primary" href="#/models/new">
            Check a score or an equation
          </a>
        )
      }
    >
      <Loaded of={useLoad(load)}>
        {(all) => {
          const own = withoutParts(all).filter(({ origin }) => origin);
          return (
            <>
              {own.length ? (
                <ResultList results={own} cohorts={all} />
              ) : (
                <Empty title="No model of your own yet">
                  It takes a cohort that holds the outcome, and either the score or the equation’s inputs.
                </Empty>
              )}
              <Aliases all={all} wanted={all.find(({ id }) => id === toServe)} />
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}
