/** Deleting, which first says what goes with it. */
import { useState } from "preact/hooks";
import { localProblem, Refused, type Schemas } from "../api/client";
import { KINDS, kindOf } from "../api/kinds";
import {
  dependentsOf,
  listEverything,
  partsOf,
  remove,
  titleOf,
  withoutParts,
  type Listed,
} from "../api/results";
import { Dialog } from "../components/Dialog";
import { Tick } from "../components/Fields";
import { Form } from "../components/Form";
import { Loaded } from "../components/Loaded";
import { Some } from "../components/Some";
import { counted, listed } from "../format";
import { useLoad } from "../hooks/useLoad";

interface Props {
  result: Listed;
  onClose: () => void;
  onDeleted: () => void;
}

/** `roots` are in an order in which none has gone with an earlier one. */
async function consequences(result: Listed, withParts: boolean, readings: string[]) {
  const all = await listEverything();
  const parts = partsOf(result, all);
  const [roots, doomed, jobs, aliases] = [
    [] as string[],
    new Set<string>(),
    new Set<string>(),
    new Set<string>(),
  ];
  let offered: Schemas["OtherReading"][] = [];
  for (const id of [...(withParts ? parts : []), result].map((one) => one.id).concat(readings)) {
    if (doomed.has(id)) continue;
    const found = await dependentsOf(id);
    if (id === result.id) offered = found.other_readings ?? [];
    roots.push(id);
    [id, ...found.results.map((one) => one.id)].forEach((one) => doomed.add(one));
    found.job_ids.forEach((one) => jobs.add(one));
    found.aliases.forEach((one) => aliases.add(one));
  }
  const others = all.filter((one) => doomed.has(one.id) && one.id !== result.id);
  return { roots, parts, offered, others, jobs: jobs.size, aliases: [...aliases] };
}

function tally(results: Listed[]): string {
  const counts = Object.values(KINDS).map(
    (kind) => [results.filter((one) => kindOf(one.id) === kind).length, kind] as const,
  );
  return listed(
    counts.filter(([count]) => count).map(([count, kind]) => counted(count, kind.noun, kind.plural)),
  );
}

export function Deletion({ result, onClose, onDeleted }: Props) {
  const [chosen, setWithParts] = useState<boolean>();
  const withParts = chosen ?? true;
  const [readings, setReadings] = useState<string[]>([]);
  const preview = useLoad(() => consequences(result, withParts, readings), `${withParts} ${readings}`);
  async function submit() {
    const { roots, others, jobs } = await consequences(result, withParts, readings);
    const shown = preview.value!;
    if (jobs > shown.jobs || others.some((one) => !shown.others.some(({ id }) => id === one.id))) {
      preview.reload();
      throw new Refused(
        localProblem("Nothing was deleted", "More has been made from it meanwhile. Read the list again."),
      );
    }
    for (const id of roots) await remove(id);
    onClose();
    onDeleted();
  }
  return (
    <Dialog title={`Delete “${titleOf(result)}”?`} onClose={onClose}>
      <Form
        button="Delete for good"
        danger
        ready={preview.value?.aliases.length === 0}
        onSubmit={submit}
        onCancel={onClose}
      >
        {(chosen !== undefined || Boolean(preview.value?.parts.length)) && (
          <Tick checked={withParts} onChange={setWithParts}>
            Also delete the models and other parts that it is made of
          </Tick>
        )}
        <Loaded of={preview} waiting="Looking for what goes with it…">
          {({ others, offered, jobs, aliases }) => (
            <>
              {offered.map(({ id, name, same_file }) => (
                <Tick
                  checked={readings.includes(id)}
                  onChange={(on) =>
                    setReadings(on ? [...readings, id] : readings.filter((one) => one !== id))
                  }
                >
                  Also delete “{name}”,{" "}
                  {same_file
                    ? "another reading of the same file"
                    : "which may be another version of the file"}
                </Tick>
              ))}
              <p>{others.length ? `This also deletes ${tally(others)}.` : "No other result goes with it."}</p>
              <Some of={withoutParts([result, ...others]).slice(1)} first={8}>
                {(named) =>
                  named.length > 0 && (
                    <ul>
                      {named.map((one) => (
                        <li>{titleOf(one)}</li>
                      ))}
                    </ul>
                  )
                }
              </Some>
              {jobs > 0 && <p>It cancels {counted(jobs, "unfinished job")}.</p>}
              {aliases.length ? (
                <p class="note warning">
                  It can’t be deleted while other systems may call it as{" "}
                  {listed(aliases.map((name) => `“${name}”`))}. Move or remove that alias under{" "}
                  <a href="#/models">Own models</a> first.
                </p>
              ) : (
                <p>This can’t be undone.</p>
              )}
            </>
          )}
        </Loaded>
      </Form>
    </Dialog>
  );
}
