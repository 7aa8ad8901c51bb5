import type { ComponentChild } from "preact";
import { kindOf } from "../api/kinds";
import { titleOf, type Listed } from "../api/results";
import { Loaded } from "../components/Loaded";
import { Page } from "../components/Page";
import { moment, sentence } from "../format";
import { useLoad } from "../hooks/useLoad";
import { ResultActions } from "./ResultActions";

/** What every result's screen has: its name, and the buttons to download, rename and delete it. */
export function ResultPage<T extends Listed>(props: {
  fetch: () => Promise<T>;
  predicts?: boolean;
  children: (result: T) => ComponentChild;
}) {
  const load = useLoad(props.fetch);
  return (
    <Loaded of={load}>
      {(result) => (
        <Page
          title={titleOf(result)}
          above={`${sentence(kindOf(result.id).noun)} · ${moment(result.created_at)}`}
          actions={
            <>
              {props.predicts && (
                <a class="button primary" href={`#/patient/${result.id}`}>
                  Predict for a patient
                </a>
              )}
              <ResultActions result={result} onRenamed={load.reload} />
            </>
          }
        >
          {props.children(result)}
        </Page>
      )}
    </Loaded>
  );
}
