/** Names under which other systems call a model, and what each serves now. */
import { useState } from "preact/hooks";
import { answer, api, everyPage, type Schemas } from "../api/client";
import { addressOf } from "../api/kinds";
import { predictors, titleOf, type Listed } from "../api/results";
import { Dialog } from "../components/Dialog";
import { SelectField, TextField } from "../components/Fields";
import { Form } from "../components/Form";
import { Loaded } from "../components/Loaded";
import { Warnings } from "../components/Notes";
import { moment } from "../format";
import { useLoad } from "../hooks/useLoad";
import { useMayWrite } from "../session";

type Alias = Schemas["Alias"];

const listAliases = () => everyPage((query) => answer(api.GET("/v1/aliases", { params: { query } })));

/** `wanted` is the model that the user came to serve. */
export function Aliases({ all: results, wanted }: { all: Listed[]; wanted?: Listed }) {
  const targets = [...new Set([...(wanted ? [wanted] : []), ...predictors(results)])];
  const aliases = useLoad(listAliases);
  const [editing, setEditing] = useState<{ name: string; removing?: boolean }>();
  const [moved, setMoved] = useState<Alias>();
  const mayWrite = useMayWrite();
  const titles = new Map(results.map((one) => [one.id, titleOf(one)]));
  const close = () => setEditing(undefined);
  function done(alias?: Alias) {
    setMoved(alias);
    close();
    aliases.reload();
  }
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
              {all.map(({ name, target_id, moved_at }) => (
                <li key={name}>
                  <div>
                    <strong>{name}</strong> serves{" "}
                    <a href={addressOf(target_id)}>{titles.get(target_id) ?? target_id}</a>
                    <p class="hint">Since {moment(moved_at)}</p>
                  </div>
                  {mayWrite && (
                    <div class="buttons small">
                      <button aria-label={`Move ${name}`} onClick={() => setEditing({ name })}>
                        Move
                      </button>
                      <button
                        aria-label={`Remove ${name}`}
                        onClick={() => setEditing({ name, removing: true })}
                      >
                        Remove
                      </button>
                    </div>
                  )}
                </li>
              ))}
            </ul>
            {mayWrite && targets.length > 0 && (
              <button onClick={() => setEditing({ name: "" })}>New alias</button>
            )}
            {editing?.removing && <Removing name={editing.name} onClose={close} onDone={done} />}
            {editing && !editing.removing && (
              <Moving
                name={editing.name}
                taken={all.map((one) => one.name)}
                targets={targets}
                wanted={wanted}
                onClose={close}
                onDone={done}
              />
            )}
          </>
        )}
      </Loaded>
    </section>
  );
}

interface Editing {
  name: string;
  onClose: () => void;
  onDone: (alias?: Alias) => void;
}

function Moving(props: Editing & { taken: string[]; targets: Listed[]; wanted?: Listed }) {
  const [name, setName] = useState(props.name);
  const [target_id, setTarget] = useState(props.wanted?.id ?? "");
  let fault: string | undefined;
  if (!props.name && props.taken.includes(name)) fault = "That alias exists already. Move it instead.";
  if (!/^([A-Za-z0-9][\w.-]*)?$/.test(name))
    fault = "Begin with a letter or a digit, and use only those, . _ and -";
  const submit = async () =>
    props.onDone(
      await answer(api.PUT("/v1/aliases/{name}", { params: { path: { name } }, body: { target_id } })),
    );
  return (
    <Dialog title={props.name ? `Move “${name}”` : "New alias"} onClose={props.onClose}>
      <Form
        button={props.name ? "Move it now" : "Create it"}
        ready={Boolean(name && target_id && !fault)}
        onSubmit={submit}
        onCancel={props.onClose}
      >
        {!props.name && (
          <TextField label="Name" value={name} onChange={setName} maxLength={100} fault={fault} />
        )}
        <SelectField
          label="What it serves"
          hint="Every caller gets this one’s predictions at once."
          value={target_id}
          options={props.targets.map((one) => [one.id, `${titleOf(one)} · ${moment(one.created_at)}`])}
          onChange={setTarget}
        />
      </Form>
    </Dialog>
  );
}

function Removing({ name, onClose, onDone }: Editing) {
  async function submit() {
    await answer(api.DELETE("/v1/aliases/{name}", { params: { path: { name } } }));
    onDone();
  }
  return (
    <Dialog title={`Remove “${name}”?`} onClose={onClose}>
      <Form button="Remove it" danger onSubmit={submit} onCancel={onClose}>
        <p>Systems that call it will get no more predictions. The model that it serves stays.</p>
      </Form>
    </Dialog>
  );
}
