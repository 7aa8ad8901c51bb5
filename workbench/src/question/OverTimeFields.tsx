import { namesOf, type Column } from "../cohort/columns";
import { asOptions, SelectField, TextField } from "../components/Fields";
import { faultOf, typedNumber } from "../format";

const PERIODS = [
  ["month", "Each month"],
  ["quarter", "Each quarter"],
  ["year", "Each year"],
] as const;

export const NO_DATE = { date: "", period: "quarter" as (typeof PERIODS)[number][0], delay: "" };
type Draft = typeof NO_DATE;

export function overTimeOf({ date, period, delay }: Draft) {
  const days = typedNumber(delay);
  return days instanceof Error ? days : date ? { column: date, period, delay_days: days ?? 0 } : null;
}

interface Props {
  label: string;
  /** What choosing no date is called, if that is allowed. */
  none?: string;
  columns: Column[];
  outcome: { type: string };
  draft: Draft;
  onChange: (change: Partial<Draft>) => void;
}

export function OverTimeFields({ label, none, columns, outcome, draft, onChange }: Props) {
  const isDate = (name: string) => columns.find((one) => one.name === name)?.type === "date";
  return (
    <>
      <SelectField
        {...{ label, none }}
        hint="Such as the date of admission. A column of years will do."
        at="/over_time/column"
        value={draft.date}
        options={asOptions(
          ["date", "numeric"].flatMap((type) => namesOf(columns.filter((one) => one.type === type))),
        )}
        onChange={(date) => onChange({ date, period: isDate(date) ? "quarter" : "year" })}
      />
      {draft.date && (
        <SelectField
          label="Judge"
          value={draft.period}
          options={PERIODS}
          onChange={(period) => onChange({ period })}
        />
      )}
      {draft.date && outcome.type !== "time_to_event" && (
        <TextField
          label="The outcome is known after (optional)"
          hint="30 for death within 30 days. Newer patients are then left out."
          numeric
          unit="days"
          value={draft.delay}
          fault={faultOf(typedNumber(draft.delay))}
          onChange={(delay) => onChange({ delay })}
        />
      )}
    </>
  );
}
