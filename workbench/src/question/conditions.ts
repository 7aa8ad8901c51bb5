/** Conditions while they are being typed. They have the API's form, but for numbers, which are still text. */
import type { Schemas } from "../api/client";
import type { Column } from "../cohort/columns";
import { typedNumber } from "../format";
import { codesOf } from "../lists";

export type Condition = Schemas["Condition"];
export type Where = (Condition | { any: Condition[] })[];
export type Columns = Pick<Column, "name" | "type" | "distinct" | "levels" | "numbers" | "dates" | "unit">[];

export const optionsOf = (one: Where[number]) => ("any" in one ? one.any : [one]);
export const groupOf = (any: Condition[]) => (any.length > 1 ? { any } : any[0]);

export const takesValue = ({ op }: Condition) => op !== "missing" && op !== "present";
export const takesList = ({ op }: Condition) => ["in", "not_in", "starts_with"].includes(op);

/** As it is sent, or why it can't be. */
export function conditionOf(draft: Condition, columns: Columns): Condition | Error {
  const { column, op } = draft;
  const type = columns.find(({ name }) => name === column)?.type;
  if (!column) return new Error("Choose a column, or remove this condition.");
  if (!takesValue(draft)) return { column, op };
  const typed = codesOf(draft.value).flatMap((text) => text.trim() || []);
  if (!typed.length) return new Error("Give a value, or remove this condition.");
  const values = type === "numeric" && op !== "starts_with" ? typed.map((one) => typedNumber(one)!) : typed;
  const value = takesList(draft) ? values : values[0];
  return values.find((one) => one instanceof Error) ?? ({ column, op, value } as Condition);
}

/** Null until each is whole. */
export function whereOf(draft: Where, columns: Columns): Where | null {
  const groups = draft.map((one) => optionsOf(one).map((option) => conditionOf(option, columns)));
  if (groups.flat().some((one) => one instanceof Error)) return null;
  return (groups as Condition[][]).map((any) => groupOf(any)!);
}
