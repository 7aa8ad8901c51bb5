/** A study while it is being asked for. Its fields are the API's, so a remedy can be merged into it. */
import type { Schemas } from "../api/client";
import { namesOf, type Cohort, type Column } from "../cohort/columns";
import { typedThreshold } from "../format";
import { whereOf, type Where } from "./conditions";
import { NO_OUTCOME, outcomeColumn, settled, type OutcomeDraft } from "./outcome";
import { ALL_ROWS, rowsOf, type RowsDraft } from "./RowsFields";

type Request = Schemas["StudyRequest"];

export interface StudyDraft extends RowsDraft, Pick<Request, "patient_id" | "validation_dataset_id"> {
  validation_where: Where;
  outcome: OutcomeDraft;
  exclude: string[];
  categorical: string[];
  titles: Record<string, string>;
  units: Record<string, string>;
  name: string;
  typedThreshold: string;
  /** Columns that look like identifiers, and are wanted as features all the same. */
  insisted: string[];
}

export const NEW_STUDY: StudyDraft = {
  ...ALL_ROWS,
  validation_where: [],
  outcome: NO_OUTCOME,
  exclude: [],
  categorical: [],
  titles: {},
  units: {},
  name: "",
  typedThreshold: "",
  insisted: [],
};

/** A column may be called `constructor`. */
export const wordsFor = (words: Record<string, string>, name: string) =>
  Object.hasOwn(words, name) ? words[name]! : "";

export const filled = (words: Record<string, string>) =>
  Object.fromEntries(Object.entries(words).filter(([, text]) => text.trim()));

export const canBeFeature = (column: Column) =>
  column.distinct + Math.sign(column.missing) > 1 &&
  (column.type === "numeric" || column.type === "categorical");

/** Those that have no other part. */
export function candidates(cohort: Cohort, { outcome, patient_id, weights }: StudyDraft): Column[] {
  const times = [outcome.time, outcome.start, outcome.landmark, outcome.entry];
  const taken = [
    outcomeColumn(outcome),
    ...times,
    ...Object.values(outcome.changes_at ?? {}),
    patient_id,
    weights,
  ];
  return cohort.columns.filter((column) => !taken.includes(column.name));
}

export const isUsed = (column: Column, draft: StudyDraft) =>
  canBeFeature(column) &&
  !draft.exclude.includes(column.name) &&
  (!column.identifier || draft.insisted.includes(column.name));

/** A study takes no feature that changes during follow-up, but a Cox regression does. */
export function asCox(request: Request) {
  const {
    threshold: _threshold,
    validation_dataset_id: _second,
    validation_where: _held,
    ...question
  } = request;
  return { ...question, model: { family: "cox" as const } };
}

/** Null until all has been said. */
export function requestOf(cohort: Cohort, draft: StudyDraft): Request | null {
  const { insisted, name: _name, typedThreshold: typed, ...asked } = draft;
  const outcome = settled(draft.outcome, cohort.columns);
  const threshold = typedThreshold(typed, outcome?.type !== "continuous");
  const used = namesOf(candidates(cohort, draft).filter((column) => isUsed(column, draft)));
  const [rows, validation_where] = [rowsOf(cohort, draft), whereOf(draft.validation_where, cohort.columns)];
  if (!outcome || !rows || !validation_where || !used.length || threshold instanceof Error) return null;
  return {
    ...asked,
    ...rows,
    validation_where,
    dataset_id: cohort.id,
    outcome,
    threshold,
    // Left to itself, the service says which columns it leaves out, and why.
    features: insisted.some((name) => used.includes(name)) ? used : undefined,
    categorical: draft.categorical.filter((name) => used.includes(name)),
    titles: filled(draft.titles),
    units: filled(draft.units),
  };
}
