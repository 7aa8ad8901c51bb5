/** Typing in a published regression. */
import { namesOf, type Column } from "../cohort/columns";
import { asOptions, SelectField, TextField } from "../components/Fields";
import { faultOf, typedNumber } from "../format";
import type { Outcome } from "./outcome";

export interface EquationDraft {
  intercept: string;
  survival: string;
  /** A number has one coefficient, with no level. A category has one for each level. */
  terms: { column: string; level?: string; typed: string }[];
}

export const NO_EQUATION: EquationDraft = { intercept: "", survival: "", terms: [] };

/** Null until it can be read. */
export function equationOf({ intercept, survival, terms }: EquationDraft, type: Outcome["type"]) {
  const timed = type === "time_to_event";
  const read = (text: string) =>
    typeof typedNumber(text) === "number" ? (typedNumber(text) as number) : NaN;
  const given = terms.filter((term) => term.level === undefined || term.typed.trim());
  const numbers = [
    timed && !intercept.trim() ? "0" : intercept,
    timed ? survival : "0",
    ...given.map((term) => term.typed),
  ].map(read);
  if (
    !terms.length ||
    numbers.some(Number.isNaN) ||
    terms.some((term) => !given.some((one) => one.column === term.column))
  )
    return null;
  const coefficients = Object.fromEntries(
    given.map(({ column, level, typed }) => [
      column,
      level === undefined
        ? read(typed)
        : Object.fromEntries(
            given.filter((one) => one.column === column).map((one) => [one.level!, read(one.typed)]),
          ),
    ]),
  );
  return {
    family: "equation" as const,
    intercept: numbers[0],
    coefficients,
    ...(timed && { baseline_survival: numbers[1] }),
  };
}

const FORMULAS = {
  binary:
    "The log odds are the intercept, plus each coefficient times its column. Give coefficients, not odds ratios.",
  time_to_event:
    "The risk is 1 − S₀ ^ exp(score), where the score is the intercept plus each coefficient times its column. Give coefficients, not hazard ratios.",
  continuous: "The prediction is the intercept, plus each coefficient times its column.",
  multiclass: "An equation for several classes can only come from a file.",
};

interface Props {
  columns: Column[];
  type: Outcome["type"];
  draft: EquationDraft;
  onChange: (draft: EquationDraft) => void;
}

export function EquationFields({ columns, type, draft, onChange }: Props) {
  const { terms } = draft;
  const used = [...new Set(terms.map((term) => term.column))];
  const typed = (value: string) => ({
    value,
    numeric: true,
    signed: true,
    fault: faultOf(typedNumber(value)),
  });
  function add(name: string) {
    const column = columns.find((one) => one.name === name);
    const levels = column?.type === "categorical" ? column.levels?.map(({ level }) => level) : undefined;
    if (column)
      onChange({
        ...draft,
        terms: [...terms, ...(levels ?? [undefined]).map((level) => ({ column: name, level, typed: "" }))],
      });
  }
  return (
    <>
      <p class="about">{FORMULAS[type]}</p>
      <div class="fields">
        <TextField
          label="Intercept"
          hint={
            type === "time_to_event" &&
            "If the paper subtracts a mean score, minus that. Otherwise leave it empty."
          }
          {...typed(draft.intercept)}
          onChange={(intercept) => onChange({ ...draft, intercept })}
        />
        {type === "time_to_event" && (
          <TextField
            label="Baseline survival, S₀"
            hint="At your horizon, from 0 to 1."
            {...typed(draft.survival)}
            onChange={(survival) => onChange({ ...draft, survival })}
          />
        )}
      </div>
      {used.map((name) => (
        <fieldset key={name} class="wording">
          <legend>{name}</legend>
          {terms
            .filter((term) => term.column === name)
            .map((term) => (
              <TextField
                label={term.level === undefined ? "For each unit" : `If “${term.level}”`}
                hint={term.level !== undefined && "Empty for the reference"}
                {...typed(term.typed)}
                onChange={(text) =>
                  onChange({
                    ...draft,
                    terms: terms.map((one) => (one === term ? { ...one, typed: text } : one)),
                  })
                }
              />
            ))}
          <button
            type="button"
            class="link"
            aria-label={`Remove ${name}`}
            onClick={() => onChange({ ...draft, terms: terms.filter((one) => one.column !== name) })}
          >
            Remove
          </button>
        </fieldset>
      ))}
      <SelectField
        label="Add a column to the equation"
        none="Choose…"
        value=""
        options={asOptions(namesOf(columns).filter((name) => !used.includes(name)))}
        onChange={add}
      />
    </>
  );
}
