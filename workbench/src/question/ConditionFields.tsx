/** Choosing rows by conditions, with the count as it changes. */
import { answer, api, at } from "../api/client";
import { namesOf } from "../cohort/columns";
import { asOptions, ListField, SelectField, TextField, TicksField, type Option } from "../components/Fields";
import { counted, faultOf, number, whole } from "../format";
import { useLoad } from "../hooks/useLoad";
import { codesOf, withEntry } from "../lists";
import { conditionOf, groupOf, optionsOf, takesList, takesValue, whereOf } from "./conditions";
import type { Columns, Condition, Where } from "./conditions";

type Op = Condition["op"];

const WORDS: Record<Op, [plain: string, ofDates?: string]> = {
  ">=": ["is at least", "is in or after"],
  ">": ["is above", "is after"],
  "<=": ["is at most", "is in or before"],
  "<": ["is below", "is before"],
  "=": ["is", "is in"],
  "!=": ["is not", "is not in"],
  in: ["is one of"],
  not_in: ["is none of"],
  starts_with: ["starts with"],
  missing: ["is missing"],
  present: ["is known"],
};
const ORDERED: Op[] = [">=", ">", "<=", "<", "=", "!="];
const OPS: Record<Columns[number]["type"], Op[]> = {
  numeric: [...ORDERED, "in", "not_in"],
  date: ORDERED,
  categorical: ["in", "not_in", "starts_with"],
  text: ["in", "not_in", "starts_with"],
};
const BLANK: Condition = { column: "", op: ">=" };

interface Props {
  cohortId: string;
  columns: Columns;
  value: Where;
  onChange: (where: Where) => void;
  /** Its JSON pointer in the request. */
  at: string;
  add?: string;
  /** Conditions that have already chosen the rows to count among. */
  among?: Where;
  /** After the count. */
  fate?: string;
}

export function ConditionFields(props: Props) {
  const {
    cohortId,
    columns,
    value,
    onChange,
    among = [],
    add = "Add a condition",
    fate = "are chosen",
  } = props;
  const where = whereOf([...among, ...value], columns);
  const counting = useLoad(
    async () =>
      where && value.length
        ? answer(api.POST("/v1/datasets/{id}/selections", { ...at(cohortId), body: { where } }))
        : null,
    JSON.stringify([cohortId, where]),
    300,
  );
  const left = counting.value?.left.slice(among.length);
  const refused = (k: number) =>
    counting.problem?.errors.find(({ pointer }) => pointer.startsWith(`/where/${among.length + k}/`))?.detail;
  return (
    <div class="conditions">
      {value.map((one, k) => {
        const options = optionsOf(one);
        const change = (any: Condition[]) => onChange(withEntry(value, k, groupOf(any)));
        return (
          <fieldset class="entry">
            <legend>{k ? "And" : "Those whose"}</legend>
            {options.map((option, j) => (
              <OneCondition
                columns={columns}
                first={j === 0}
                at={`${props.at}/${k}${options.length > 1 ? `/any/${j}` : ""}`}
                fault={j === options.length - 1 ? refused(k) : undefined}
                draft={option}
                onChange={(changed) => change(withEntry(options, j, changed))}
              />
            ))}
            <p class="hint">
              <button type="button" class="link" onClick={() => change([...options, BLANK])}>
                Add an alternative
              </button>{" "}
              {left && value.length > 1 && `${counted(left[k + 1]!, "row")} left after this.`}
            </p>
          </fieldset>
        );
      })}
      <div class="buttons small">
        <button type="button" onClick={() => onChange([...value, BLANK])}>
          {add}
        </button>
        <strong role="status">
          {left && `${whole(left.at(-1)!)} of ${counted(left[0]!, "row")} ${fate}.`}
        </strong>
      </div>
    </div>
  );
}

function OneCondition(props: {
  columns: Columns;
  draft: Condition;
  first: boolean;
  at: string;
  fault?: string;
  onChange: (changed?: Condition) => void;
}) {
  const { columns, draft, onChange } = props;
  const find = (wanted: string) => columns.find(({ name }) => name === wanted);
  const column = find(draft.column);
  const fault = faultOf(conditionOf(draft, columns)) ?? props.fault;
  const ops = [...new Set<Op>([...OPS[column?.type ?? "text"], draft.op, "missing", "present"])];
  const words = (op: Op): Option<Op> => [op, (column?.type === "date" && WORDS[op][1]) || WORDS[op][0]];
  const values = codesOf(draft.value);
  const field = {
    fault,
    at: `${props.at}/value`,
    onChange: (value: string | string[]) => onChange({ ...draft, value }),
  };
  function valueField({ levels, distinct, numbers, dates, unit }: Columns[number]) {
    if (!takesList(draft)) {
      const hint = numbers
        ? `From ${number(numbers.lowest!)} to ${number(numbers.highest!)}`
        : dates && `A year, a month or a day, from ${dates[0]} to ${dates[1]}`;
      return <TextField {...field} label="Value" unit={unit} hint={hint} value={values[0] ?? ""} />;
    }
    if (levels?.length !== distinct || draft.op === "starts_with")
      return <ListField {...field} label="Values" hint="With semicolons between them" value={values} />;
    const options = levels.map(({ level, count }): Option<string> => [
      level,
      level,
      counted(count ?? 0, "row"),
    ]);
    return <TicksField {...field} label="Values" options={options} value={values} />;
  }
  return (
    <div class="condition">
      <SelectField
        label={props.first ? "Column" : "Or whose column"}
        at={`${props.at}/column`}
        fault={column ? undefined : fault}
        value={draft.column}
        options={asOptions(namesOf(columns))}
        onChange={(name) => onChange({ column: name, op: OPS[find(name)!.type][0]! })}
      />
      {column && (
        <SelectField
          label="Test"
          value={draft.op}
          options={ops.map(words)}
          onChange={(op) =>
            onChange({ ...draft, op, value: takesList({ ...draft, op }) ? values : values[0] })
          }
        />
      )}
      {column && takesValue(draft) && valueField(column)}
      <button
        type="button"
        class="link"
        aria-label={`Remove the condition ${draft.column}`}
        onClick={() => onChange()}
      >
        Remove
      </button>
    </div>
  );
}
