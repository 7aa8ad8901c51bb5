import { useState } from "preact/hooks";
import { answer, api, type Schemas } from "../api/client";
import { addressOf } from "../api/kinds";
import { jobNoun, JobProgress, JobStatus, jobTitle } from "../components/JobProgress";
import { Loaded } from "../components/Loaded";
import { Empty, Page } from "../components/Page";
import { moment } from "../format";
import { useJob } from "../hooks/useJob";
import { useLoad } from "../hooks/useLoad";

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
              <Entry key={job.id} first={job} />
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

function Entry({ first }: { first: Schemas["Job"] }) {
  const { job, stale } = useJob(first, 0);
  return (
    <li>
      <div>
        <a href={job.result_id && !job.result_deleted ? addressOf(job.result_id) : `#/jobs/${job.id}`}>
          {jobTitle(job)}
        </a>{" "}
        <JobStatus job={job} />
        <p class="hint">
          {jobNoun(job)} · {moment(job.created_at)}
          {job.result_deleted && " · its result was deleted"}
        </p>
        {job.error && <p>{job.error.detail}</p>}
        {!job.finished_at && <JobProgress job={job} stale={stale} />}
      </div>
    </li>
  );
}
