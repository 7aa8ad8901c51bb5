import { useEffect } from "preact/hooks";
import { answer, api, at, type Schemas } from "../api/client";
import { addressOf } from "../api/kinds";
import { patched, type Options } from "../api/remedies";
import { ReadingForm } from "../cohort/ReadingForm";
import { useRemedies } from "../cohort/useUpload";
import { resending, watch } from "../components/Form";
import { JobProgress, jobTitle } from "../components/JobProgress";
import { Loaded } from "../components/Loaded";
import { ProblemNote, type Follow } from "../components/Notes";
import { Page } from "../components/Page";
import { moment } from "../format";
import { useAction } from "../hooks/useAction";
import { useJob } from "../hooks/useJob";
import { useLoad } from "../hooks/useLoad";
import { forward } from "../router";
import { useMayWrite } from "../session";

const STUDY_PHASES = {
  "Try many models": ["search"],
  "Keep those that predict best": ["members", "distances", "importance"],
  "Average them, and find what they need": ["consensus", "folds", "intervals"],
  "Judge them": ["evaluate", "validate"],
  "Write the findings": ["findings"],
};

export function Job({ id }: { id: string }) {
  return (
    <Loaded of={useLoad(() => answer(api.GET("/v1/jobs/{id}", at(id))))}>
      {(job) => <Watched first={job} />}
    </Loaded>
  );
}

function Watched({ first }: { first: Schemas["Job"] }) {
  const { job, stale } = useJob(first, 1);
  const remedies = useRemedies(job.id, job.request ?? {});
  const mayWrite = useMayWrite();
  const action = useAction();
  const isUpload = job.route === "/v1/datasets";
  // An explanation's request is shown without its patients.
  const repeats = mayWrite && Boolean(job.route && job.request) && job.kind !== "explanation";
  function again(options: Options) {
    if (isUpload) return remedies.reread({ label: "", options });
    // Every route that starts a job answers alike, so one's types stand for all.
    const body = patched(job.request!, options) as Schemas["StudyRequest"];
    void action.run(async () => watch(await answer(api.POST(job.route as "/v1/studies", { body }))));
  }
  const follow: Follow = (remedy) => (repeats && resending(again)(remedy)) || remedies.follow(remedy);
  useEffect(
    () => void (job.result_id && !job.result_deleted && forward(addressOf(job.result_id))),
    [job.result_id],
  );
  return (
    <Page
      title={jobTitle(job)}
      above={<a href="#/jobs">Jobs</a>}
      lead={`Asked for on ${moment(job.created_at)}`}
    >
      {!job.finished_at && (
        <div class="card">
          {job.kind === "study" && <Phases job={job} />}
          <JobProgress job={job} stale={stale} />
          <p class="hint">The result opens here when it is ready. If you leave, the work goes on.</p>
        </div>
      )}
      <ProblemNote problem={job.error} follow={job.request ? follow : undefined} />
      <ProblemNote problem={action.problem} />
      {remedies.status}
      {job.status === "cancelled" && (
        <p class="note plain">This job was cancelled, and left nothing behind.</p>
      )}
      {repeats && (job.status === "cancelled" || (job.error?.status ?? 0) >= 500) && (
        <button class="primary" aria-busy={action.busy} onClick={() => again({})}>
          Start it again
        </button>
      )}
      {repeats && isUpload && job.error && (
        <ReadingForm sent={job.request!.options as Options} onSubmit={remedies.reread} />
      )}
      {job.result_deleted && <p class="note plain">This job’s result has been deleted.</p>}
      {job.error && mayWrite && (
        <p>
          It left no result.{" "}
          {isUpload ? (
            <a href="#/cohorts">Choose another file</a>
          ) : (
            "Your browser’s back button leads to the form as you left it."
          )}
        </p>
      )}
    </Page>
  );
}

function Phases({ job }: { job: Schemas["Job"] }) {
  const now = Object.values(STUDY_PHASES).findIndex(
    (stages) => job.status === "running" && stages.includes(job.progress.stage),
  );
  return (
    <ol class="phases">
      {Object.keys(STUDY_PHASES).map((phase, k) => (
        <li class={k < now ? "done" : ""} aria-current={k === now ? "step" : undefined}>
          {phase}
        </li>
      ))}
    </ol>
  );
}
