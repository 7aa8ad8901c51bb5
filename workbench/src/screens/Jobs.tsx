import { useState } from "preact/hooks";
import { answer, api } from "../api/client";
import { Loaded } from "../components/Loaded";
import { Empty, Page } from "../components/Page";
import { useLoad } from "../hooks/useLoad";
import { JobEntry } from "../library/JobEntry";

export function Jobs() {
  return (
    <Page
      title="Jobs"
      lead="Work that takes a while. It goes on if you leave this page or close the browser."
    >
      <JobsPage />
    </Page>
  );
}

/** One page of jobs, and then the older ones if they are asked for. */
function JobsPage({ cursor }: { cursor?: string }) {
  const page = useLoad(() => answer(api.GET("/v1/jobs", { params: { query: { limit: 50, cursor } } })));
  const [more, setMore] = useState(false);
  return (
    <Loaded of={page}>
      {({ items, next_cursor }) => (
        <>
          {!items.length && !cursor && <Empty title="No job yet">Uploads and studies will show here.</Empty>}
          <ul class="rows card">
            {items.map((job) => (
              <JobEntry key={job.id} first={job} />
            ))}
          </ul>
          {next_cursor &&
            (more ? (
              <JobsPage cursor={next_cursor} />
            ) : (
              <button onClick={() => setMore(true)}>Show older jobs</button>
            ))}
        </>
      )}
    </Loaded>
  );
}
