/** Choosing what to predict, and saying what each of its codes means. */
import type { Schemas } from "../api/client";
import { namesOf, type Column } from "../cohort/columns";
import { asOptions, RadioField, SelectField, TextField, type Option } from "../components/Fields";
import { counted, faultOf, number, percent, typedNumber } from "../format";
import { firstGuess, outcomeColumn, type OutcomeDraft } from "./outcome";

interface Props {
  columns: Column[];
  draft: OutcomeDraft;
  onChange: (draft: OutcomeDraft) => void;
}

type Meaning = "positive" | "censored" | "competing";
const MEANINGS: Option<Meaning>[] = [
  ["positive", "The event to predict"],
  ["censored", "No event so far (censored)"],
  ["competing", "Another event that rules it out"],
];
const UNITS = ["seconds", "minutes", "hours", "days", "weeks", "months", "years"] as const;

const share = (level: Schemas["LevelCount"]) =>
  `${counted(level.count ?? 0, "row")}, ${percent(level.share ?? 0)}`;

function typesFor(column: Column): Option<OutcomeDraft["type"]>[] {
  const coded = column.levels?.length === column.distinct;
  const types: (Option<OutcomeDraft["type"]> | false)[] = [
    column.distinct === 2 && ["binary", "Whether something happens", "It is known for each patient"],
    coded &&
      column.distinct <= 12 && [
        "time_to_event",
        "Whether it happens within a set time",
        "Patients were followed for different lengths of time",
      ],
    coded && column.distinct > 2 && ["multiclass", `Which of the ${column.distinct} values a patient has`],
    column.type === "numeric" && column.distinct > 2 && ["continuous", "The number itself"],
  ];
  return types.filter((type) => type !== false);
}

export function OutcomeFields({ columns, draft, onChange }: Props) {
  const candidates = columns.filter(
    (one) => one.distinct > 1 && (one.levels || one.numbers) && typesFor(one).length,
  );
  const find = (name: string) => candidates.find((one) => one.name === name);
  const column = find(outcomeColumn(draft));
  return (
    <>
      <SelectField
        label="The column that holds the outcome"
        hint={
          column?.numbers?.histogram &&
          "For a time to an event, choose the column that says whether it happened."
        }
        value={column?.name ?? ""}
        options={asOptions(namesOf(candidates))}
        onChange={(name) => onChange(firstGuess(find(name)!))}
      />
      {column && (
        <RadioField
          label="What should be predicted?"
          value={draft.type}
          options={typesFor(column)}
          onChange={(type) => onChange(firstGuess(column, type))}
        />
      )}
      {column && draft.type === "binary" && (
        <RadioField
          label="Which value means that it happened?"
          value={draft.positive ?? ""}
          options={(column.levels ?? []).map((level) => [level.level, level.level, share(level)])}
          onChange={(positive) => onChange({ ...draft, positive })}
        />
      )}
      {column && draft.type === "time_to_event" && (
        <FollowUp {...{ columns, draft, onChange }} event={column} />
      )}
    </>
  );
}

function FollowUp({ columns, draft, onChange, event }: Props & { event: Column }) {
  const { positive, censored = [], competing = [] } = draft;
  const time = columns.find((one) => one.name === draft.time);
  const others = columns.filter((one) => one !== event && !one.identifier);
  const dated = time?.type === "date";
  const meaningOf = (code: string): Meaning | "" =>
    code === positive
      ? "positive"
      : censored.includes(code)
        ? "censored"
        : competing.includes(code)
          ? "competing"
          : "";
  function mean(code: string, meaning: Meaning) {
    const listOf = (codes: string[], own: Meaning) => [
      ...codes.filter((one) => one !== code),
      ...(meaning === own ? [code] : []),
    ];
    onChange({
      ...draft,
      positive: meaning === "positive" ? code : positive === code ? undefined : positive,
      censored: listOf(censored, "censored"),
      competing: listOf(competing, "competing"),
    });
  }
  return (
    <div class="fields">
      {event.levels?.map((level) => (
        <SelectField
          key={level.level}
          label={`What “${level.level}” means`}
          hint={share(level)}
          value={meaningOf(level.level)}
          options={MEANINGS}
          onChange={(meaning) => mean(level.level, meaning)}
        />
      ))}
      <SelectField
        label="The length of follow-up"
        hint={
          time?.numbers
            ? `Median ${number(time.numbers.median)}, longest ${number(time.numbers.highest!)}`
            : "Or the date on which it ended"
        }
        value={draft.time ?? ""}
        options={asOptions(namesOf(others.filter((one) => one.type === "numeric" || one.type === "date")))}
        onChange={(name) => onChange({ ...draft, time: name, start: undefined })}
      />
      {dated && (
        <SelectField
          label="The date on which follow-up began"
          value={draft.start ?? ""}
          options={asOptions(namesOf(others.filter((one) => one.type === "date" && one !== time)))}
          onChange={(start) => onChange({ ...draft, start })}
        />
      )}
      <SelectField
        label={dated || time?.unit ? "Count time in" : "That column counts"}
        value={draft.unit ?? ""}
        options={UNITS.map((unit) => [unit, unit])}
        onChange={(unit) => onChange({ ...draft, unit })}
      />
      <TextField
        label="Predict the risk within"
        numeric
        unit={draft.unit}
        value={String(draft.horizon ?? "")}
        fault={faultOf(typedNumber(String(draft.horizon ?? "")))}
        onChange={(horizon) => onChange({ ...draft, horizon })}
      />
    </div>
  );
}
