/** Names under which other systems call a model, and what each serves now. */
import { useState } from "preact/hooks";
import { answer, api, everyPage, localProblem, problemOf, Refused, type Schemas } from "../api/client";
import { addressOf, monitorAddress } from "../api/kinds";
import { predictors, titleOf, type Listed } from "../api/results";
import { Dialog } from "../components/Dialog";
import { SelectField, TextField, Tick } from "../components/Fields";
import { Form } from "../components/Form";
import { Loaded } from "../components/Loaded";
import { Warnings } from "../components/Notes";
import { moment } from "../format";
import { useLoad } from "../hooks/useLoad";
import { useMayWrite } from "../session";

type Alias = Schemas["Alias"];
type Summary = Schemas["AliasSummary"];
type Open = { doing: "new" } | { doing: "move" | "history" | "remove"; alias: Summary };

export const listAliases = () => everyPage((query) => answer(api.GET("/v1/aliases", { params: { query } })));

/** So that a colleague's change since the list was shown is never overwritten. */
export const unchanged = ({ name, etag }: Summary) => ({ path: { name }, header: { "If-Match": etag } });

/** `wanted` is the model that the user came to serve. */
export function Aliases({ all: results, wanted }: { all: Listed[]; wanted?: Listed }) {
  const targets = [...new Set([...(wanted ? [wanted] : []), ...predictors(results)])];
  const aliases = useLoad(listAliases);
  const [open, setOpen] = useState<Open>();
  const [moved, setMoved] = useState<Alias>();
  const mayWrite = useMayWrite();
  const titles = new Map(results.map((one) => [one.id, titleOf(one)]));
  function onClose() {
    setOpen(undefined);
    aliases.reload();
  }
  function onDone(alias?: Alias) {
    setMoved(alias);
    onClose();
  }
  const ends = { onClose, onDone };
  return (
    <section>
      <h2>Aliases</h2>
      <p class="about">
        An alias is a name by which another system, such as the health record, asks for predictions. Move it
        to a better model, and that system need not change.
      </p>
      {wanted && mayWrite && !moved && (
        <p class="note plain">To serve “{titleOf(wanted)}”, make a new alias or move one to it.</p>
      )}
      <div role="status">
        <Warnings
          title={`“${moved?.name}” was moved. Tell those who call it`}
          notices={moved?.warnings ?? []}
        />
      </div>
      <Loaded of={aliases}>
        {(all) => (
          <>
            {all.length === 0 && <p>There is no alias yet.</p>}
            <ul class="rows card">
              {all.map((alias) => {
                const button = (doing: "move" | "history" | "remove", label: string) => (
                  <button aria-label={`${label} ${alias.name}`} onClick={() => setOpen({ doing, alias })}>
                    {label}
                  </button>
                );
                return (
                  <li key={alias.name}>
                    <div>
                      <strong>{alias.name}</strong> serves{" "}
                      <a href={addressOf(alias.target_id)}>
                        {titles.get(alias.target_id) ?? alias.target_id}
                      </a>
                      <p class="hint">Since {moment(alias.moved_at)}</p>
                    </div>
                    <div class="buttons small">
                      <a
                        class="button"
                        href={monitorAddress(alias.name)}
                        aria-label={`Monitor ${alias.name}`}
                      >
                        Monitor
                      </a>
                      {mayWrite && button("move", "Move")}
                      {button("history", "History")}
                      {mayWrite && button("remove", "Remove")}
                    </div>
                  </li>
                );
              })}
            </ul>
            {mayWrite && targets.length > 0 && (
              <button onClick={() => setOpen({ doing: "new" })}>New alias</button>
            )}
          </>
        )}
      </Loaded>
      {open?.doing === "new" && <Moving {...ends} targets={targets} wanted={wanted} />}
      {open?.doing === "move" && <Moving {...ends} alias={open.alias} targets={targets} wanted={wanted} />}
      {open?.doing === "history" && <History {...ends} alias={open.alias} titles={titles} />}
      {open?.doing === "remove" && <Removing {...ends} alias={open.alias} />}
    </section>
  );
}

interface Ends {
  onClose: () => void;
  onDone: (alias?: Alias) => void;
}

/** With a refusal by a condition put as the user would. */
export async function plainly<T>(
  call: Promise<T>,
  detail = "Someone has just changed it. Cancel, and look again.",
) {
  try {
    return await call;
  } catch (error) {
    if (problemOf(error).status !== 412) throw error;
    throw new Refused(localProblem("Nothing was changed", detail));
  }
}

function ReasonField(props: { value: string; onChange: (value: string) => void }) {
  return <TextField label="Reason" hint="Optional, for its history. Name no patient." {...props} />;
}

export function Moving(props: Ends & { alias?: Summary; targets: Listed[]; wanted?: Listed }) {
  const { alias } = props;
  const [name, setName] = useState(alias?.name ?? "");
  const [target_id, setTarget] = useState(props.wanted?.id ?? "");
  const [reason, setReason] = useState("");
  const fault = /^([A-Za-z0-9][\w.-]*)?$/.test(name)
    ? undefined
    : "Begin with a letter or a digit, and use only those, . _ and -";
  const params = alias ? unchanged(alias) : { path: { name }, header: { "If-None-Match": "*" } };
  return (
    <Dialog title={alias ? `Move “${name}”` : "New alias"} onClose={props.onClose}>
      <Form
        amends
        button={alias ? "Move it now" : "Create it"}
        ready={Boolean(name && target_id && !fault)}
        onSubmit={async (amended) => {
          const body = amended({ target_id, reason: reason.trim() || null });
          const call = answer(api.PUT("/v1/aliases/{name}", { params, body }));
          props.onDone(
            await plainly(call, alias ? undefined : "That alias exists already. Move it instead."),
          );
        }}
        onCancel={props.onClose}
      >
        {!alias && <TextField label="Name" value={name} onChange={setName} maxLength={100} fault={fault} />}
        <SelectField
          label="What it serves"
          hint="Every caller gets this one’s predictions at once."
          value={target_id}
          options={props.targets.map((one) => [one.id, `${titleOf(one)} · ${moment(one.created_at)}`])}
          onChange={setTarget}
        />
        <ReasonField value={reason} onChange={setReason} />
      </Form>
    </Dialog>
  );
}

function History({ alias, titles, onClose, onDone }: Ends & { alias: Summary; titles: Map<string, string> }) {
  const { name } = alias;
  const loaded = useLoad(() => answer(api.GET("/v1/aliases/{name}", { params: { path: { name } } })));
  const [reason, setReason] = useState("");
  const mayWrite = useMayWrite();
  const title = (id: string | null) => (id ? (titles.get(id) ?? id) : "Removed");
  return (
    <Dialog title={`History of “${name}”`} onClose={onClose}>
      <Loaded of={loaded}>
        {(whole) => (
          <>
            <ul class="rows">
              {whole.history.map((move) => (
                <li key={move.moved_at}>
                  <div>
                    <strong>{title(move.target_id)}</strong>
                    {move.reason && <p>{move.reason}</p>}
                    <p class="hint">
                      {moment(move.moved_at)}, by {move.key_id}.{move.undo && " An undo."}
                      {Boolean(move.forced_past?.length) && " Forced despite objections."}
                    </p>
                  </div>
                </li>
              ))}
            </ul>
            {mayWrite && whole.previous_target_id ? (
              <Form
                amends
                button="Undo the move"
                onSubmit={async (amended) => {
                  const asked = {
                    params: unchanged(whole),
                    body: amended({ reason: reason.trim() || null }),
                  };
                  onDone(await plainly(answer(api.POST("/v1/aliases/{name}/undo", asked))));
                }}
                onCancel={onClose}
              >
                <p>An undo has it serve “{title(whole.previous_target_id)}” again, at once.</p>
                <ReasonField value={reason} onChange={setReason} />
              </Form>
            ) : (
              <button onClick={onClose}>Close</button>
            )}
          </>
        )}
      </Loaded>
    </Dialog>
  );
}

function Removing({ alias, onClose, onDone }: Ends & { alias: Summary }) {
  const [cascade, setCascade] = useState(false);
  async function submit() {
    const params = { ...unchanged(alias), query: { cascade } };
    await plainly(answer(api.DELETE("/v1/aliases/{name}", { params })));
    onDone();
  }
  return (
    <Dialog title={`Remove “${alias.name}”?`} onClose={onClose}>
      <Form button="Remove it" danger onSubmit={submit} onCancel={onClose}>
        <p>Systems that call it will get no more predictions. The model that it serves stays.</p>
        <Tick checked={cascade} onChange={setCascade}>
          Also erase its log of patients, if it has one
        </Tick>
      </Form>
    </Dialog>
  );
}
