import type { Schemas } from "../api/client";
import { dependentsOf, listLater, listParts, type Listed } from "../api/results";
import { Loaded } from "../components/Loaded";
import { useLoad } from "../hooks/useLoad";
import { Running } from "./JobEntry";
import { ResultList } from "./ResultList";

/** What a result is made of, and what was later made from it. A study's follow-ups hang on its `parts`. */
export function MadeFrom({ result, parts = [] }: { result: Listed; parts?: string[] }) {
  const made = useLoad(async () => {
    const [own, ...found] = await Promise.all([
      parts.length ? listParts(result) : [],
      ...[result.id, ...parts].map(dependentsOf),
    ]);
    const known = new Set([result, ...own].map(({ id }) => id));
    const ids = found.flatMap(({ results }) => results.map(({ id }) => id)).filter((id) => !known.has(id));
    const later = (await listLater(result, ids)).filter(({ job_id }) => job_id !== result.job_id);
    return { later, own };
  });
  const isOwn = ({ dataset_id, route, request }: Schemas["Job"]) =>
    [result.id, ...parts].some((id) => JSON.stringify([dataset_id, route, request]).includes(id));
  return (
    <Loaded of={made}>
      {({ later, own }) => (
        <div class="made-from">
          <Running only={isOwn} onResult={made.reload} />
          {later.length > 0 && (
            <section>
              <h2>Done so far</h2>
              <ResultList results={later} />
            </section>
          )}
          {own.length > 0 && (
            <details class="card">
              <summary>Its models and other parts</summary>
              <ResultList results={own} />
            </details>
          )}
        </div>
      )}
    </Loaded>
  );
}
