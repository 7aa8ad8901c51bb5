/** Choosing what to predict, and saying what each of its codes means. */
import type { Schemas } from "../api/client";
import { namesOf, type Column } from "../cohort/columns";
import {
  asOptions,
  ListField,
  RadioField,
  SelectField,
  TextField,
  TicksField,
  type Option,
} from "../components/Fields";
import { More } from "../components/More";
import { counted, faultOf, number, percent } from "../format";
import { codesOf, toggled } from "../lists";
import { firstGuess, lackOf, outcomeColumn, typedHorizon, type OutcomeDraft } from "./outcome";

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
    coded && ["binary", "Whether something happens", "It is known for each patient"],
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
        at={draft.type === "time_to_event" ? "/outcome/event" : "/outcome/column"}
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
      {column && column.distinct > 2 && draft.type === "binary" && (
        <TicksField
          label="Which values mean that it happened?"
          hint="They count as one event, and the others as none."
          at="/outcome/positive"
          fault={draft.positive && lackOf(draft, columns)}
          value={codesOf(draft.positive)}
          options={(column.levels ?? []).map((level) => [level.level, level.level, share(level)])}
          onChange={(positive) => onChange({ ...draft, positive })}
        />
      )}
      {column?.distinct === 2 && draft.type === "binary" && (
        <RadioField
          label="Which value means that it happened?"
          at="/outcome/positive"
          value={codesOf(draft.positive)[0] ?? ""}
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
  const time = columns.find((one) => one.name === draft.time);
  const others = columns.filter((one) => one !== event && !one.identifier);
  const dated = time?.type === "date";
  const meaningOf = (code: string) => MEANINGS.find(([own]) => codesOf(draft[own]).includes(code))?.[0] ?? "";
  function mean(code: string, meaning: Meaning) {
    const lists = MEANINGS.map(([own]) => [own, toggled(codesOf(draft[own]), [code], own === meaning)]);
    onChange({ ...draft, ...Object.fromEntries(lists) });
  }
  const moments = asOptions(namesOf(others.filter((one) => one !== time && one.type === time?.type)));
  return (
    <>
      <div class="fields">
        {event.levels?.map((level) => (
          <SelectField
            key={level.level}
            label={`What “${level.level}” means`}
            hint={share(level)}
            value={meaningOf(level.level)}
            fault={meaningOf(level.level) || !draft.horizon ? undefined : "Say what it means."}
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
          at="/outcome/time"
          value={draft.time ?? ""}
          options={asOptions(namesOf(others.filter((one) => one.type === "numeric" || one.type === "date")))}
          onChange={(name) =>
            onChange({
              ...draft,
              time: name,
              start: undefined,
              entry: undefined,
              landmark: undefined,
              changes_at: undefined,
            })
          }
        />
        {dated && (
          <SelectField
            label="The date on which follow-up began"
            at="/outcome/start"
            value={draft.start ?? ""}
            options={asOptions(namesOf(others.filter((one) => one.type === "date" && one !== time)))}
            onChange={(start) => onChange({ ...draft, start })}
          />
        )}
        <SelectField
          label={dated || time?.unit ? "Count time in" : "That column counts"}
          at="/outcome/unit"
          value={draft.unit ?? ""}
          options={UNITS.map((unit) => [unit, unit])}
          onChange={(unit) => onChange({ ...draft, unit })}
        />
        <TextField
          label="Predict the risk within"
          numeric
          unit={draft.unit}
          value={String(draft.horizon ?? "")}
          at="/outcome/horizon"
          fault={faultOf(typedHorizon(draft.horizon))}
          onChange={(horizon) => onChange({ ...draft, horizon })}
        />
      </div>
      {time && (
        <More
          title="Late entry, visits and more horizons"
          used={draft.entry || draft.landmark || draft.horizons?.length}
        >
          <div class="fields">
            <SelectField
              label="Late entry"
              hint="When each row came under observation, on the scale of follow-up."
              none="All from the start"
              at="/outcome/entry"
              value={draft.entry ?? ""}
              options={moments}
              onChange={(entry) => onChange({ ...draft, entry: entry || undefined })}
            />
            <SelectField
              label="Visits"
              hint="The time of each row’s visit. The risk is then counted from there."
              none="Rows aren’t visits"
              at="/outcome/landmark"
              value={draft.landmark ?? ""}
              options={moments}
              onChange={(landmark) => onChange({ ...draft, landmark: landmark || undefined })}
            />
            <ListField
              label="Also within"
              hint="More times to give a risk by, such as 1; 5"
              unit={draft.unit}
              at="/outcome/horizons"
              value={codesOf(draft.horizons)}
              fault={draft.horizons?.map((one) => faultOf(typedHorizon(one))).find(Boolean)}
              onChange={(horizons) => onChange({ ...draft, horizons })}
            />
          </div>
        </More>
      )}
    </>
  );
}
