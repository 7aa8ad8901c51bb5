import { useEffect } from "preact/hooks";
import { answer, api, everyPage, type Schemas } from "../api/client";
import { addressOf } from "../api/kinds";
import { jobNoun, JobProgress, JobStatus, jobTitle } from "../components/JobProgress";
import { moment } from "../format";
import { useJob } from "../hooks/useJob";
import { useLoad } from "../hooks/useLoad";
import { useWording } from "../wording";

type Job = Schemas["Job"];

export function JobEntry({ first, onResult }: { first: Job; onResult?: () => void }) {
  const { job, stale } = useJob(first, 0);
  const word = useWording();
  useEffect(() => void (job.result_id && onResult?.()), [job.result_id]);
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
        {job.error && <p>{word(job.error.detail, Boolean(job.error.remedies?.length))}</p>}
        {job.finished_at && !job.result_id && job.route && <a href={`#/jobs/${job.id}`}>Try it again</a>}
        {!job.finished_at && <JobProgress job={job} stale={stale} />}
      </div>
    </li>
  );
}

async function unfinished(): Promise<Job[]> {
  const having = (status: Job["status"]) =>
    everyPage((query) => answer(api.GET("/v1/jobs", { params: { query: { ...query, status } } })));
  // In this order, a job that starts meanwhile is still found.
  const jobs = [...(await having("queued")), ...(await having("running"))];
  return [...new Map(jobs.map((job) => [job.id, job])).values()];
}

/** The unfinished jobs that belong on a screen. Each leaves once it has a result. */
export function Running({ only, onResult }: { only: (job: Job) => boolean; onResult: () => void }) {
  const jobs = useLoad(unfinished);
  const own = jobs.value?.filter(only) ?? [];
  if (!own.length) return null;
  return (
    <section class="made-from">
      <h2>Under way</h2>
      <ul class="rows card">
        {own.map((job) => (
          <JobEntry key={job.id} first={job} onResult={() => (jobs.reload(), onResult())} />
        ))}
      </ul>
    </section>
  );
}
