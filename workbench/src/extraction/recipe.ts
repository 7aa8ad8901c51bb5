/** An extraction while it is being described. Its fields are the API's, so a remedy can be merged into it. */
import type { Schemas } from "../api/client";
import type { Cohort } from "../cohort/columns";
import { number } from "../format";
import { whereOf, type Where } from "../question/conditions";

type Request = Schemas["ExtractionRequest"];
type Recipe = NonNullable<Request["recipe"]>;
export type Index = NonNullable<Recipe["index"]>;
export type Entry = NonNullable<Recipe["features"]>[number];
export type Outcome = Partial<Extract<Recipe["outcome"], { within: string }>> & { column?: string };

export interface Draft {
  name: string;
  tables: Request["tables"];
  recipe: Omit<Recipe, "outcome"> & { outcome?: Outcome | null };
}

export const NEW_EXTRACTION: Draft = { name: "", tables: {}, recipe: {} };

/** By the recipe's name for it. Of a table in several files, the first. */
export type Tables = Map<string, Cohort>;

const UNITS: [RegExp, string, number][] = [
  [/^(m|mins?|minutes?)$/, "minute", 1 / 60],
  [/^(h|hrs?|hours?)$/, "hour", 1],
  [/^(d|days?)$/, "day", 24],
  [/^(w|weeks?)$/, "week", 168],
  [/^(mos?|months?)$/, "month", 730.5],
  [/^(y|yrs?|years?)$/, "year", 8766],
];

/** A length of time such as `-24h`. */
export function lengthOf(text?: string | null): { hours: number; words: string } | undefined {
  const [, amount, word] =
    text
      ?.trim()
      .toLowerCase()
      .match(/^([-+]?\d+(?:\.\d+)?) ?([a-z]+)$/) ?? [];
  const unit = UNITS.find(([pattern]) => pattern.test(word ?? ""));
  const size = Math.abs(Number(amount));
  return (
    unit && { hours: Number(amount) * unit[2], words: `${number(size)} ${unit[1]}${size === 1 ? "" : "s"}` }
  );
}

export const lengthFault = (text?: string | null) =>
  text && !lengthOf(text) ? "Write a length of time, such as 90m, 24h, 30d, 6mo or 2y." : undefined;

/** The request, or else what is still to be said. */
export function requestOf({ tables: files, recipe }: Draft, tables: Tables): Request | string {
  const { preset, index, features = [], outcome } = recipe;
  if (!tables.size) return "Tick the tables that hold the records.";
  if (!preset && !index) return "Choose the table that gives the moments of prediction.";
  if (!preset && !recipe.patient_id) return "Choose the column that identifies the patient.";
  const event = outcome && outcome.column === undefined ? outcome : undefined;
  if ([index, ...features, event].some((one) => one && !tables.has(one.table ?? "")))
    return "Choose each table.";
  if (outcome?.column === "") return "Choose the column that holds the outcome.";
  if (event && !event.within) return "Say how long to wait for the outcome.";
  const pairs = [recipe.derived, ...features.map((one) => one.groups)].flatMap((one) =>
    Object.entries<ArrayLike<unknown>>(one ?? {}),
  );
  if (pairs.some(([name, given]) => !name || !given.length))
    return "Fill in each group of codes and each column to work out, or remove it.";
  const lengths = [
    index?.offset,
    index?.every,
    event?.within,
    ...features.flatMap((one) => one.window ?? []),
  ];
  let whole = !lengths.some(lengthFault);
  function read<T extends { table?: string; where?: Where }>(source: T): T {
    const where = whereOf(source.where ?? [], tables.get(source.table!)!.columns);
    whole &&= Boolean(where);
    return { ...source, where };
  }
  const settled = {
    ...recipe,
    index: index && read(index),
    features: features.map(read),
    outcome: event ? read(event) : outcome,
  };
  return whole ? { tables: files, recipe: settled as Recipe } : "Mend what is marked in red above.";
}
