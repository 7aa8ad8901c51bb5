/** An outcome while it is being chosen. Its fields are the API's, so a remedy can be merged into it. */
import type { Schemas } from "../api/client";
import type { Column } from "../cohort/columns";
import { typedNumber } from "../format";
import { codesOf } from "../lists";

export type Outcome = Schemas["StudyRequest"]["outcome"];

export interface OutcomeDraft {
  type: Outcome["type"];
  column?: string;
  event?: string;
  positive?: string | string[];
  censored?: string[];
  competing?: string[];
  time?: string;
  start?: string;
  landmark?: string;
  entry?: string;
  unit?: NonNullable<Schemas["TimeToEvent"]["unit"]>;
  horizon?: string | number;
  horizons?: (string | number)[];
  changes_at?: Record<string, string>;
}

export const NO_OUTCOME: OutcomeDraft = { type: "binary" };

export const outcomeColumn = (draft: OutcomeDraft) => draft.event ?? draft.column ?? "";

/** Only yes beside no is taken for the event, and not in a column named for censoring. */
export function firstGuess(column: Column, wanted?: Outcome["type"]): OutcomeDraft {
  // A few numbers are more often codes than amounts.
  const amount = column.type === "numeric" && (column.distinct > 10 || !column.levels);
  const type = wanted ?? (column.distinct === 2 ? "binary" : amount ? "continuous" : "multiclass");
  const spelled = (pattern: RegExp) => column.levels?.find(({ level }) => pattern.test(level))?.level;
  const [yes, no] = [spelled(/^(1|true|yes)$/i), spelled(/^(0|false|no)$/i)];
  const plain = column.distinct === 2 && yes && no && !/cens|cnsr|alive|living|survived/i.test(column.name);
  if (type === "time_to_event")
    return { type, event: column.name, ...(plain && { positive: yes, censored: [no] }) };
  return { type, column: column.name, ...(plain && type === "binary" && { positive: yes }) };
}

/** A time to predict within, or why it is none. */
export function typedHorizon(typed: string | number = ""): number | null | Error {
  const value = typedNumber(String(typed));
  return typeof value === "number" && value <= 0 ? new Error("Write a time above 0.") : value;
}

/** What is still to be said, if anything. */
export function lackOf(draft: OutcomeDraft, columns: Column[]): string | undefined {
  const find = (name?: string) => columns.find((one) => one.name === name);
  const column = find(outcomeColumn(draft));
  const events = codesOf(draft.positive);
  if (!column) return "Choose the column that holds the outcome.";
  if (draft.type === "continuous" || draft.type === "multiclass") return;
  if (!events.length) return "Say which value means that the event happened.";
  if (draft.type === "binary")
    return events.length < column.distinct ? undefined : "Leave at least one value that isn’t the event.";
  const meant = [draft.positive, draft.censored, draft.competing].flatMap(codesOf);
  const open = column.levels?.find(({ level }) => !meant.includes(level));
  if (open) return `Say what “${open.level}” means.`;
  if (!draft.time) return "Choose the length of follow-up.";
  if (find(draft.time)?.type === "date" && !draft.start) return "Choose the date on which follow-up began.";
  if (Object.values(draft.changes_at ?? {}).includes("")) return "Choose when each change came about.";
  if (!draft.unit) return "Choose the unit of time.";
  if ([draft.horizon, ...(draft.horizons ?? [])].some((one) => typeof typedHorizon(one) !== "number"))
    return "Give a time above 0 to predict the risk within.";
}

/** Null until all has been said. */
export function settled(draft: OutcomeDraft, columns: Column[]): Outcome | null {
  if (lackOf(draft, columns)) return null;
  const { type, column = "", event = column } = draft;
  const events = codesOf(draft.positive);
  const positive =
    events.length > 1 || (type === "binary" && isAmongMany(column, columns)) ? events : events[0];
  if (type === "binary") return { type, column: event, positive };
  if (type !== "time_to_event") return { type, column: event };
  const { time, start, landmark, entry, changes_at, unit, censored = [], competing = [] } = draft;
  const [horizon, ...more] = [draft.horizon, ...(draft.horizons ?? [])].map(typedHorizon) as number[];
  const timing = { time: time!, start, landmark, entry, changes_at, unit, horizon: horizon! };
  return { type, event, positive, censored, competing, ...timing, horizons: more.length ? more : undefined };
}

/** The service then wants even one code as a list, which says that all others are no event. */
const isAmongMany = (name: string, columns: Column[]) =>
  columns.some((one) => one.name === name && one.distinct > 2);
