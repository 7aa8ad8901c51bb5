/** What can be done about an alias that is watched. */
import { useState } from "preact/hooks";
import { answer, api, at, localProblem, Refused, type Schemas } from "../api/client";
import { addressOf } from "../api/kinds";
import { predictors, titleOf, type Listed } from "../api/results";
import { CohortField } from "../cohort/CohortField";
import { namesOf } from "../cohort/columns";
import { asOptions, SelectField } from "../components/Fields";
import { Form } from "../components/Form";
import { More } from "../components/More";
import { ProblemNote } from "../components/Notes";
import { counted, listed, moment, whole } from "../format";
import { useAction } from "../hooks/useAction";
import { useLoad } from "../hooks/useLoad";
import { go } from "../router";
import { Moving, plainly, unchanged } from "./Aliases";

interface Watched {
  alias: Schemas["Alias"];
  monitor: Schemas["Monitor"];
  all: Listed[];
  /** The model that gives the target's predictions. */
  modelId: string;
  reload: () => void;
}

async function amend({ alias, reload }: Watched, body: Schemas["AliasRequest"]) {
  await plainly(
    answer(api.PUT("/v1/aliases/{name}", { params: unchanged(alias), body })),
    "Someone has just changed it. Reload the page.",
  );
  reload();
}

export function Logging(watched: Watched) {
  const { log } = watched.alias;
  const form = (
    <Form button={log ? "Stop logging" : "Start logging"} onSubmit={() => amend(watched, { log: !log })}>
      <p class="about">
        While it logs, plurisk stores the values of each patient that this alias is asked about, and the
        answer. The calling system sends a reference with each, by which the outcome is reported later.
        {log && " If you stop, what was logged stays."}
      </p>
    </Form>
  );
  if (log)
    return (
      <div class="card brief">
        <More title="It is logging" used={false}>
          {form}
        </More>
      </div>
    );
  return (
    <section class="card">
      <h2>Nothing is watched until it logs</h2>
      {form}
    </section>
  );
}

export function Recalibrating({ alias: { name }, monitor, modelId }: Watched) {
  const alarms = monitor.alarms.filter(({ until }) => !until);
  const since = alarms.find(({ kind }) => kind === "calibration")?.since;
  async function submit() {
    const body = {
      since: since && `${since}T00:00:00Z`,
      name: `The log of ${name}${since ? ` since ${since}` : ""}`,
    };
    let job = await answer(api.POST("/v1/aliases/{name}/datasets", { params: { path: { name } }, body }));
    while (!job.finished_at)
      job = await answer(api.GET("/v1/jobs/{id}", { params: { path: { id: job.id }, query: { wait: 10 } } }));
    if (!job.result_id)
      throw new Refused(job.error ?? localProblem("No cohort was made", "Its job was cancelled."));
    go(`#/models/${modelId}/recalibration?${new URLSearchParams({ cohort: job.result_id, alias: name })}`);
  }
  const form = (
    <Form button="Recalibrate on the log" onSubmit={submit}>
      <p class="about">
        The patients logged {since ? `since ${since}` : "so far"} become a cohort, to recalibrate on or to
        study. The alias goes on serving as it does until you move it.
      </p>
    </Form>
  );
  // No recalibration mends a broken feed.
  if (since && alarms.every(({ kind }) => kind === "calibration"))
    return (
      <section class="card">
        <h2>Mend it</h2>
        {form}
      </section>
    );
  return (
    <div class="card brief">
      <More title="Make a cohort of the log" used={false}>
        {form}
      </More>
    </div>
  );
}

export function Challengers(props: Watched & { onMoved: (alias?: Schemas["Alias"]) => void }) {
  const { alias, all, modelId, monitor } = props;
  const [wanted, setWanted] = useState<Listed>();
  const action = useAction();
  const found = all.filter(
    ({ id, parent_ids, origin }) =>
      id === alias.shadow_id || (origin === "recalibrated" && parent_ids?.includes(modelId)),
  );
  const close = () => (setWanted(undefined), props.reload());
  if (!found.length) return null;
  return (
    <section>
      <h2>What could take its place</h2>
      <ul class="rows card">
        {found.map((one) => {
          const shadows = one.id === alias.shadow_id;
          const better = shadows && monitor.shadow?.verdict === "better";
          return (
            <li key={one.id}>
              <div>
                <a href={addressOf(one.id)}>{titleOf(one)}</a>{" "}
                {shadows && (
                  <span class={better ? "chip good" : "chip"}>
                    {better ? "Shown to be better" : "On trial, and never served"}
                  </span>
                )}
                <p class="hint">{moment(one.created_at)}</p>
              </div>
              <div class="buttons small">
                <button onClick={() => setWanted(one)}>Move the alias to it</button>
                {alias.log && (
                  <button
                    aria-busy={action.busy}
                    onClick={() => action.run(() => amend(props, { shadow_id: shadows ? null : one.id }))}
                  >
                    {shadows ? "End its trial" : "Try it beside the old one"}
                  </button>
                )}
              </div>
            </li>
          );
        })}
      </ul>
      <ProblemNote problem={action.problem} />
      {wanted && (
        <Moving
          {...{ alias, wanted }}
          targets={[...new Set([wanted, ...predictors(all)])]}
          onClose={close}
          onDone={(moved) => (props.onMoved(moved), close())}
        />
      )}
    </section>
  );
}

export function Outcomes({ alias: { name }, all, modelId, reload }: Watched) {
  const [asked, setAsked] = useState({
    dataset_id: "",
    reference_column: "",
    outcome_column: "",
    time_column: "",
  });
  const [taken, setTaken] = useState<Schemas["OutcomesTaken"]>();
  const id = asked.dataset_id;
  const cohort = useLoad(async () => (id ? answer(api.GET("/v1/datasets/{id}", at(id))) : null), id);
  const timed = all.find((one) => one.id === modelId)?.outcome?.type === "time_to_event";
  const column = (key: keyof typeof asked, label: string) => (
    <SelectField
      label={label}
      at={`/${key}`}
      options={asOptions(namesOf(cohort.value!.columns))}
      value={asked[key]}
      onChange={(chosen) => setAsked({ ...asked, [key]: chosen })}
    />
  );
  async function submit() {
    const body = { ...asked, time_column: asked.time_column || null };
    setTaken(await answer(api.POST("/v1/aliases/{name}/outcomes", { params: { path: { name } }, body })));
    reload();
  }
  return (
    <div class="card brief">
      <More title="Report outcomes from a file" used={false}>
        <Form button="Record the outcomes" ready={Boolean(cohort.value)} onSubmit={submit}>
          <CohortField
            label="The file of outcomes"
            hint="Report those without the event too."
            value={id}
            onChange={(dataset_id) => setAsked({ ...asked, dataset_id })}
          />
          {cohort.value && (
            <div class="fields">
              {column("reference_column", "The reference that was sent")}
              {column("outcome_column", "The outcome")}
              {timed && column("time_column", "The time from the prediction")}
            </div>
          )}
          <p role="status">
            {taken &&
              `${listed([`${whole(taken.recorded)} recorded`, `${whole(taken.corrected)} corrected`, `${whole(taken.unchanged)} unchanged`])}. `}
            {Boolean(taken?.unknown) &&
              `Not in the log, so not kept: ${counted(taken!.unknown, "reference")}. `}
            {Boolean(taken?.empty_rows) &&
              `Without a reference or an outcome: ${counted(taken!.empty_rows!, "row")}.`}
          </p>
        </Form>
      </More>
    </div>
  );
}
