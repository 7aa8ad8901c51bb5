/** What can be asked of any kind of result. */
import { save } from "../download";
import { sentence } from "../format";
import { answer, api, at, everyPage, type Schemas } from "./client";
import { KINDS, kindOf, prefixOf, type Kind } from "./kinds";

/** The fields that some kind's summary has, beside those that all have. */
export type Listed = Pick<Schemas["ReviewSummary"], "id" | "job_id" | "created_at" | "name"> &
  Partial<
    Pick<Schemas["ModelSummary"], "dataset_id" | "family" | "origin" | "outcome" | "titles"> &
      Pick<Schemas["StudySummary"], "verdict"> &
      Pick<Schemas["DatasetSummary"], "row_count">
  >;

// All kinds share these routes, so one kind's types stand for all.
const pathOf = (kind: Kind) => kind.path as "/v1/studies";

export const listAll = (kind: Kind): Promise<Listed[]> =>
  everyPage((query) => answer(api.GET(pathOf(kind), { params: { query } })));

export const listEverything = async () =>
  (await Promise.all(Object.values(KINDS).map(listAll)))
    .flat()
    .sort((a, b) => (a.created_at < b.created_at ? 1 : -1));

export const listCohorts = () => everyPage((query) => answer(api.GET("/v1/datasets", { params: { query } })));

export const fetchResult = (id: string): Promise<Listed> =>
  answer(api.GET(`${pathOf(kindOf(id))}/{id}`, at(id)));

export const rename = (id: string, name: string) =>
  answer(api.PATCH(`${pathOf(kindOf(id))}/{id}`, { ...at(id), body: { name } }));

export const dependentsOf = (id: string) => answer(api.GET(`${pathOf(kindOf(id))}/{id}/dependents`, at(id)));

export const remove = (id: string) =>
  answer(api.DELETE(`${pathOf(kindOf(id))}/{id}`, { params: { path: { id }, query: { cascade: true } } }));

export async function fetchReport(id: string): Promise<Schemas["ReportDocument"]> {
  const params = { path: { id }, query: { format: "json" as const } };
  return (await answer(
    api.GET(`${pathOf(kindOf(id))}/{id}/report`, { params }),
  )) as Schemas["ReportDocument"];
}

/** A report if it has one, a batch's table, and otherwise its body. */
export async function download(id: string, title: string): Promise<void> {
  const prefix = prefixOf(id);
  if (prefix === "bat") {
    const params = { path: { id }, query: { format: "csv" as const } };
    return save(
      await answer(api.GET("/v1/batch-predictions/{id}", { params, parseAs: "blob" })),
      title,
      "csv",
    );
  }
  const path = `${pathOf(kindOf(id))}/{id}` as const;
  if (prefix === "rev") {
    return save(await answer(api.GET(path, { ...at(id), parseAs: "blob" })), title, "json");
  }
  save(await answer(api.GET(`${path}/report`, { ...at(id), parseAs: "blob" })), title, "html");
}

/** What the question calls its outcome. */
export function outcomeName({ outcome, titles }: Pick<Listed, "outcome" | "titles">): string | undefined {
  if (!outcome) return undefined;
  const column = outcome.type === "time_to_event" ? outcome.event : outcome.column;
  return new Map(Object.entries(titles ?? {})).get(column) ?? column;
}

export function titleOf(result: Listed): string {
  if (result.name) return result.name;
  const family = result.family ? ` (${result.family.replaceAll("_", " ")})` : "";
  const outcome = outcomeName(result);
  return `${sentence(kindOf(result.id).noun)}${outcome ? ` of ${outcome}` : ""}${family}`;
}

/** The results that its job made on the way, such as a study's models. */
export function partsOf(result: Listed, all: Listed[]): Listed[] {
  return all.filter((other) => other.job_id === result.job_id && rank(other) > rank(result));
}

/** Those that are no part of another. */
export function withoutParts(all: Listed[]): Listed[] {
  const first = new Map<string, number>();
  for (const one of all) first.set(one.job_id, Math.min(rank(one), first.get(one.job_id) ?? Infinity));
  return all.filter((one) => rank(one) === first.get(one.job_id));
}

const rank = (result: Listed) => Object.keys(KINDS).indexOf(prefixOf(result.id));

/** What one may choose to predict with. A part of another result counts once it has been given a name. */
export function predictors(all: Listed[]): Listed[] {
  const own = new Set(withoutParts(all));
  return all.filter((one) => ["stu", "set", "mdl"].includes(prefixOf(one.id)) && (own.has(one) || one.name));
}
