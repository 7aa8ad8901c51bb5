import { dependentsOf, listEverything, withoutParts, type Listed } from "../api/results";
import { Loaded } from "../components/Loaded";
import { useLoad } from "../hooks/useLoad";
import { ResultList } from "./ResultList";

/** What was later made from a result. A study's follow-ups hang on its `parts`. */
export function MadeFrom({ result, parts = [] }: { result: Listed; parts?: string[] }) {
  const made = useLoad(async () => {
    const found = await Promise.all([result.id, ...parts].map(dependentsOf));
    const ids = new Set(found.flatMap(({ results }) => results.map(({ id }) => id)));
    return withoutParts(await listEverything()).filter(
      (one) => ids.has(one.id) && one.job_id !== result.job_id,
    );
  });
  return (
    <Loaded of={made}>
      {(results) =>
        results.length > 0 && (
          <section class="made-from">
            <h2>Done so far</h2>
            <ResultList results={results} />
          </section>
        )
      }
    </Loaded>
  );
}
