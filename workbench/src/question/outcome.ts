/** An outcome while it is being chosen. Its fields are the API's, so a remedy can be merged into it. */
import type { Schemas } from "../api/client";
import type { Column } from "../cohort/columns";
import { typedNumber } from "../format";

export type Outcome = Schemas["StudyRequest"]["outcome"];

export interface OutcomeDraft {
  type: Outcome["type"];
  column?: string;
  event?: string;
  positive?: string;
  censored?: string[];
  competing?: string[];
  time?: string;
  start?: string;
  landmark?: string;
  entry?: string;
  unit?: NonNullable<Schemas["TimeToEvent"]["unit"]>;
  horizon?: string | number;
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

/** Null until all has been said. */
export function settled(draft: OutcomeDraft, columns: Column[]): Outcome | null {
  const { type, positive, time, start, landmark, entry, unit, censored = [], competing = [] } = draft;
  const find = (name?: string) => columns.find((one) => one.name === name);
  const column = find(outcomeColumn(draft));
  if (!column) return null;
  if (type === "binary") return positive === undefined ? null : { type, column: column.name, positive };
  if (type !== "time_to_event") return { type, column: column.name };
  const horizon = typedNumber(String(draft.horizon ?? ""));
  const explained = positive !== undefined && 1 + censored.length + competing.length >= column.distinct;
  if (!explained || !time || !unit || typeof horizon !== "number" || horizon <= 0) return null;
  if (find(time)?.type === "date" && !start) return null;
  const timing = { time, start, landmark, entry, unit, horizon };
  return { type, event: column.name, positive, censored, competing, ...timing };
}
