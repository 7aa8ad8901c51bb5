/** A cohort's rows. What is sought may be a patient's value, so it is kept nowhere. */
import { useState } from "preact/hooks";
import { answer, api, at } from "../api/client";
import { Cells } from "../components/Cells";
import { TextField } from "../components/Fields";
import { Loaded } from "../components/Loaded";
import { whole } from "../format";
import { useLoad } from "../hooks/useLoad";
import { ConditionFields } from "../question/ConditionFields";
import { whereOf, type Where } from "../question/conditions";
import { namesOf, type Cohort } from "./columns";

const [PAGE, MOST_COLUMNS] = [20, 200];

export function Rows({ cohort: { id, columns } }: { cohort: Cohort }) {
  const [draft, setDraft] = useState<Where>([]);
  const [from, setFrom] = useState("");
  const where = whereOf(draft, columns);
  const fault = /^\d{0,15}$/.test(from.trim()) ? undefined : "Write a whole number.";
  const body = where && !fault && { where, from_row: Number(from) || 1, limit: PAGE };
  const page = useLoad(
    async () => (body ? answer(api.POST("/v1/datasets/{id}/selections", { ...at(id), body })) : null),
    JSON.stringify(body),
    300,
  );
  const names = namesOf(columns).slice(0, MOST_COLUMNS);
  return (
    <>
      <ConditionFields
        cohortId={id}
        columns={columns}
        at="/where"
        value={draft}
        onChange={(changed) => (setDraft(changed), setFrom(""))}
      />
      <TextField
        label="From row"
        hint="As the file counts its rows, and as every message does."
        numeric
        fault={fault}
        value={from}
        onChange={setFrom}
      />
      <Loaded of={page}>
        {(found) =>
          found && (
            <>
              <Cells
                title="The cohort’s rows"
                columns={["Row", ...names]}
                rows={found.rows.map(({ number, cells }) => [number, ...names.map((name) => cells[name])])}
              />
              <p class="more">
                {!found.rows.length && "There is no such row."}
                {names.length < columns.length &&
                  `Only the first ${MOST_COLUMNS} of ${whole(columns.length)} columns are shown.`}
                {found.next_row && <button onClick={() => setFrom(String(found.next_row))}>Next rows</button>}
              </p>
            </>
          )
        }
      </Loaded>
    </>
  );
}
