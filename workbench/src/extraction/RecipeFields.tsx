/** The parts of a recipe: its index, its features and its outcome. */
import { useState } from "preact/hooks";
import { namesOf, type Column } from "../cohort/columns";
import {
  asOptions,
  ListField,
  SelectField,
  TextField,
  Tick,
  TicksField,
  useFault,
  type Option,
} from "../components/Fields";
import { More } from "../components/More";
import { number } from "../format";
import { codesOf, withEntry } from "../lists";
import { ConditionFields } from "../question/ConditionFields";
import type { Where } from "../question/conditions";
import { lengthFault, type Entry, type Index, type Outcome, type Tables } from "./recipe";

const STATISTICS: Option<NonNullable<Entry["statistics"]>[number]>[] = [
  ["last", "Last"],
  ["first", "First"],
  ["min", "Lowest"],
  ["max", "Highest"],
  ["mean", "Mean"],
  ["sum", "Sum"],
  ["std", "Standard deviation"],
  ["change", "Change"],
  ["slope", "Slope"],
  ["count", "Count"],
  ["any", "Any at all"],
  ["hours_since", "Hours since the last"],
];

interface Props<T> {
  tables: Tables;
  value: T;
  onChange: (value: T) => void;
  /** The recipe's name for the patient's id. */
  patientId?: string | null;
}

/** The fields that set one key of a part which reads a table. An empty one removes its key. */
function fieldsOf<T extends { table?: string; where?: Where; join?: Entry["join"] }>(
  { tables, value, onChange, patientId }: Props<T>,
  at: string,
) {
  const table = tables.get(value.table ?? "");
  const own = table?.columns ?? [];
  const joined = value.join?.flatMap((one) => tables.get(one.table)?.columns ?? []) ?? [];
  const columns = [...own, ...joined.filter(({ name }) => !namesOf(own).includes(name))];
  const bound = (key: string) => ({
    at: `${at}/${key}`,
    value: String((value as Record<string, unknown>)[key] ?? ""),
    onChange: (text: string) => onChange({ ...value, [key]: text || undefined }),
  });
  const column = (key: string, label: string, none: string, hint?: string, fits = (_: Column) => true) => (
    <SelectField
      {...bound(key)}
      {...{ label, none, hint }}
      options={asOptions(namesOf(columns.filter(fits)))}
    />
  );
  return {
    own,
    columns,
    bound,
    column,
    length: (key: string, label: string, hint: string) => (
      <TextField {...bound(key)} {...{ label, hint }} fault={lengthFault(bound(key).value)} />
    ),
    ownId:
      table &&
      patientId &&
      !columns.some(({ name }) => name.toLowerCase() === patientId.toLowerCase()) &&
      column("patient_id", "Its column that identifies the patient", "Choose…"),
    conditions: table && (
      <ConditionFields
        cohortId={table.id}
        columns={own}
        at={`${at}/where`}
        value={value.where ?? []}
        onChange={(where) => onChange({ ...value, where })}
      />
    ),
  };
}

const isTime = (one: Column) => one.type !== "categorical" || one.written_as === "clock";

export function TableField(props: {
  label: string;
  none?: string;
  tables: Tables;
  value?: string;
  onChange: (table: string) => void;
}) {
  return <SelectField {...props} value={props.value ?? ""} options={asOptions([...props.tables.keys()])} />;
}

export function IndexFields(props: Props<Index>) {
  const { value, onChange, patientId } = props;
  const { columns, column, length, conditions } = fieldsOf(props, "/recipe/index");
  const taken = [patientId, value.time, value.end];
  return (
    <>
      <div class="fields">
        {column(
          "time",
          "The time to count from",
          "None: times count from the start of the stay",
          "Such as the admission",
          isTime,
        )}
        {length("offset", "Predict after", "Such as 24h. If empty, at once.")}
        {column(
          "end",
          "The time at which the patient left",
          "None",
          "Whoever has left by then gets no row.",
          isTime,
        )}
        {length("every", "And again every", "Such as 1d. If empty, only once.")}
      </div>
      <TicksField
        label="Its columns to use as features"
        hint="Only what is known when the prediction is made."
        at="/recipe/index/keep"
        options={asOptions(
          namesOf(columns).filter((name) => !taken.includes(name) || value.keep?.includes(name)),
        )}
        value={value.keep ?? []}
        onChange={(keep) => onChange({ ...value, keep })}
      />
      {conditions}
    </>
  );
}

export function EntryFields(props: Props<Entry> & { position: number; onRemove: () => void }) {
  const { tables, value, onChange, position } = props;
  const at = `/recipe/features/${position}`;
  const { own, bound, column, ownId, conditions } = fieldsOf(props, at);
  const [join, ...moreJoins] = value.join ?? [];
  const [from, to] = value.window ?? [null, "0h"];
  const before = (text: string) => (text ? `-${text.replace(/^-/, "")}` : null);
  const look = (start: string | null, end: string | null) =>
    onChange({ ...value, window: start || (end && end !== "0h") ? [start, end ?? "0h"] : undefined });
  const [refused, share] = [useFault(at), value.least_share ?? 0.05];
  return (
    <fieldset class="entry">
      <legend>Features {position + 1}</legend>
      <div class="fields">
        <TableField
          label="From the table"
          tables={tables}
          value={value.table}
          onChange={(table) => onChange({ table })}
        />
        {value.table && (
          <>
            {ownId}
            {!value.static && column("time", "When it happened", "Choose…", undefined, isTime)}
            {column(
              "variable",
              "What each row is of",
              "None: each column is a measurement",
              "Such as the test, or the code",
            )}
            {column("value", "Its result", "None", "Codes have none.")}
            {!value.static && (
              <TextField
                label="Look back"
                hint="Such as 24h or 1y. If empty, the whole past."
                fault={lengthFault(from)}
                value={from?.replace(/^-/, "") ?? ""}
                onChange={(text) => look(before(text), to)}
              />
            )}
          </>
        )}
      </div>
      {value.table && (
        <>
          <TicksField
            label="Take"
            hint="With no tick and no window, plurisk chooses both."
            options={STATISTICS}
            value={value.statistics ?? []}
            onChange={(ticked) => onChange({ ...value, statistics: ticked.length ? ticked : undefined })}
          />
          <More
            title="Which rows and codes"
            used={
              join ||
              value.groups ||
              value.variables ||
              value.available ||
              value.static ||
              value.name ||
              value.where?.length ||
              to !== "0h"
            }
          >
            <div class="fields">
              <TableField
                label="Also read the columns of"
                none="No other table"
                tables={new Map([...tables].filter(([name]) => name !== value.table))}
                value={join?.table}
                onChange={(table) =>
                  onChange({ ...value, join: [...(table ? [{ table }] : []), ...moreJoins] })
                }
              />
              {join && (
                <SelectField
                  label="Match its rows on"
                  hint="Such as the stay, to date a diagnosis by its discharge."
                  none="The patient"
                  options={asOptions(namesOf(own))}
                  value={join.on ?? ""}
                  onChange={(on) =>
                    onChange({ ...value, join: [{ ...join, on: on || undefined }, ...moreJoins] })
                  }
                />
              )}
              <ListField
                label="Only these"
                hint="Such as creatinine; sodium"
                value={codesOf(value.variables)}
                onChange={(names) => onChange({ ...value, variables: names.length ? names : undefined })}
              />
              <SelectField
                label="Or else those that"
                options={[...new Set([0, 0.01, 0.05, 0.2, 0.5, share])].map((one) => [
                  String(one),
                  one ? `${number(100 * one)}% of patients have` : "Any patient has",
                ])}
                value={String(share)}
                onChange={(chosen) => onChange({ ...value, least_share: Number(chosen) })}
              />
              {column(
                "available",
                "When it became known",
                "When it happened",
                "Such as when a result was reported",
                isTime,
              )}
              <TextField
                label="Stop before the prediction by"
                hint="Such as 1h"
                fault={lengthFault(to)}
                value={to === "0h" ? "" : to.replace(/^-/, "")}
                onChange={(text) => look(from, before(text))}
              />
              <TextField
                {...bound("name")}
                label="End the columns’ names with"
                hint="To tell two windows apart"
              />
            </div>
            <Tick
              checked={Boolean(value.static)}
              onChange={(on) => onChange({ ...value, static: on, time: undefined, window: undefined })}
            >
              These rows have no time, and were always known
            </Tick>
            {value.variable && (
              <Pairs
                add="Count several codes as one"
                labels={["The group’s name", "Its codes"]}
                hint="Such as I50*; I11.0. A * stands for any text."
                value={Object.entries(value.groups ?? {}).map(([name, codes]) => [name, codes.join("; ")])}
                onChange={(pairs) => {
                  const groups = pairs.map(([name, codes]) => [
                    name,
                    codes.split(";").flatMap((one) => one.trim() || []),
                  ]);
                  onChange({ ...value, groups: pairs.length ? Object.fromEntries(groups) : undefined });
                }}
              />
            )}
            {conditions}
          </More>
        </>
      )}
      <p class="hint fault">{refused}</p>
      <button type="button" class="link" onClick={props.onRemove}>
        Remove features {position + 1}
      </button>
    </fieldset>
  );
}

type Pair = [name: string, text: string];

/** Texts by name. It keeps its own rows, since a name may be empty or taken while it is typed. */
export function Pairs(props: {
  add: string;
  labels: Pair;
  hint: string;
  at?: string;
  value: Pair[];
  onChange: (pairs: Pair[]) => void;
}) {
  const [rows, setRows] = useState(props.value);
  const change = (pairs: Pair[]) => (setRows(pairs), props.onChange(pairs));
  return (
    <div class="conditions">
      {rows.map(([name, text], k) => (
        <div class="condition">
          <TextField
            label={props.labels[0]}
            fault={
              !name
                ? "Give it a name."
                : rows.slice(k + 1).some(([other]) => other === name)
                  ? "One below has this name, and replaces this one."
                  : undefined
            }
            value={name}
            onChange={(typed) => change(withEntry(rows, k, [typed, text]))}
          />
          <TextField
            label={props.labels[1]}
            hint={props.hint}
            at={props.at && `${props.at}/${name}`}
            maxLength={10_000}
            value={text}
            onChange={(typed) => change(withEntry(rows, k, [name, typed]))}
          />
          <button
            type="button"
            class="link"
            aria-label={`Remove ${name}`}
            onClick={() => change(withEntry(rows, k))}
          >
            Remove
          </button>
        </div>
      ))}
      <div class="buttons small">
        <button type="button" onClick={() => change([...rows, ["", ""]])}>
          {props.add}
        </button>
      </div>
    </div>
  );
}

export function EventFields(props: Props<Outcome> & { index?: Index | null }) {
  const { tables, value, onChange, index } = props;
  const { bound, column, length, ownId, conditions } = fieldsOf(props, "/recipe/outcome");
  const ends = tables.get(index?.table ?? "")?.columns.filter(isTime) ?? [];
  return (
    <>
      <div class="fields">
        <TableField
          label="The table of those events"
          tables={tables}
          value={value.table}
          onChange={(table) => onChange({ table, within: value.within, name: value.name })}
        />
        {ownId}
        {column("time", "The time of the event", "Choose…", undefined, isTime)}
        {length("within", "Within", "Such as 30d, from the prediction.")}
        <TextField {...bound("name")} label="Call it" hint="Such as died" />
        {typeof (value.until ?? "") === "string" && (
          <SelectField
            {...bound("until")}
            label="Follow-up ends at"
            hint="Choose the discharge if later events aren’t recorded."
            none="The end of the records"
            options={asOptions(namesOf(ends))}
          />
        )}
      </div>
      <Tick checked={Boolean(value.recurs)} onChange={(recurs) => onChange({ ...value, recurs })}>
        It can happen again, as a readmission can
      </Tick>
      {conditions}
    </>
  );
}
