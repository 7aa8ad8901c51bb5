/** A job in plain words. */
import { useState } from "preact/hooks";
import { answer, api, at, type Schemas } from "../api/client";
import { kindNamed } from "../api/kinds";
import { sentence, whole } from "../format";
import { useMayWrite } from "../session";
import { Dialog } from "./Dialog";
import { Form } from "./Form";

type Job = Schemas["Job"];

export const STAGES: Record<string, string> = {
  read: "Reading the file",
  aggregate: "Making one row for each patient",
  moments: "Finding the moments of prediction",
  survey: "Looking through the records",
  extract: "Working out the features",
  search: "Trying many models",
  members: "Fitting the models that predict best",
  distances: "Comparing those models",
  consensus: "Averaging them",
  folds: "Testing on patients that the fit hasn’t seen",
  intervals: "Measuring the uncertainty",
  evaluate: "Judging the predictions",
  explain: "Working out the explanation",
  importance: "Finding what the models rely on",
  necessity: "Trying to do without each leading feature",
  refit: "Fitting the models again",
  summarise: "Summing up",
  findings: "Writing the findings",
  choose: "Choosing the features",
  models: "Fitting the simpler models",
  fit: "Fitting the model",
  validate: "Checking the predictions against these patients",
  recalibrate: "Recalibrating",
  review: "Comparing the models with what you expect",
  predict: "Predicting",
};

const STATUSES = {
  queued: ["Waiting", ""],
  running: ["Running", "busy"],
  succeeded: ["Done", "good"],
  failed: ["Failed", "bad"],
  cancelled: ["Cancelled", ""],
} as const;

export const jobNoun = (job: Job) => sentence(kindNamed(job.kind)?.noun ?? job.kind);
export const jobTitle = (job: Job) => job.name || jobNoun(job);

export function JobStatus({ job }: { job: Job }) {
  const [label, tone] = STATUSES[job.status];
  return <span class={`chip ${tone}`}>{label}</span>;
}

export function JobProgress({ job, stale }: { job: Job; stale: boolean }) {
  const { stage, done, total } = job.progress;
  const [asking, setAsking] = useState(false);
  async function cancel() {
    await answer(api.POST("/v1/jobs/{id}/cancel", at(job.id)));
    setAsking(false);
  }
  const doing = job.status === "queued" ? "Waiting for a free worker" : (STAGES[stage] ?? sentence(stage));
  return (
    <div class="job-progress">
      <p role="status">{stale ? "The service can’t be reached. Trying again…" : doing}</p>
      <progress aria-label="Progress" max={total} value={done} />
      <p class="hint">
        {total > 1 && `${whole(done)} of about ${whole(total)} steps done. `}
        {useMayWrite() && (
          <button class="link" onClick={() => setAsking(true)}>
            Cancel this job
          </button>
        )}
      </p>
      {asking && (
        <Dialog title={`Cancel “${jobTitle(job)}”?`} onClose={() => setAsking(false)}>
          <Form
            button="Stop it"
            danger
            onSubmit={cancel}
            cancel="Let it run"
            onCancel={() => setAsking(false)}
          >
            <p>Its work so far is lost. You can start it again from the beginning.</p>
          </Form>
        </Dialog>
      )}
    </div>
  );
}
