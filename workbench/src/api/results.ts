/** What can be asked of any kind of result. */
import { save } from "../download";
import { sentence } from "../format";
import { answer, api, at, everyPage, type Schemas } from "./client";
import { KINDS, kindOf, prefixOf, type Kind } from "./kinds";
import { labelsOfParts } from "./parts";

/** The fields that some kind's summary has, beside those that all have. */
export type Listed = Pick<Schemas["ReviewSummary"], "id" | "job_id" | "created_at" | "name" | "labels"> &
  Partial<
    Pick<Schemas["ModelSummary"], "dataset_id" | "family" | "origin" | "parent_ids" | "outcome" | "titles"> &
      Pick<Schemas["StudySummary"], "verdict" | "parent_id"> &
      Pick<Schemas["DatasetSummary"], "row_count">
  > & {
    /** What the result that it is a part of calls it. */
    label?: string;
    /** From 2, if older ones of its kind have the same title. */
    ordinal?: number;
  };

/** The labels by which a cohort names the reading that it was to mend, and what was changed. */
export const [REPLACES, READ_WITH] = ["replaces", "read with"];

/** That by which a recalibration names the alias whose alarm it answers. */
export const FOR_ALIAS = "for alias";

export const labelOf = ({ labels }: Listed, key: string) =>
  Array.isArray(labels) ? undefined : labels?.[key];

// All kinds share these routes, so one kind's types stand for all.
const pathOf = (kind: Kind) => kind.path as "/v1/studies";

const fetchAll = async (kinds: Kind[], only: { name?: string; job_id?: string } = {}): Promise<Listed[]> => {
  const each = kinds.map((kind) =>
    everyPage((query) => answer(api.GET(pathOf(kind), { params: { query: { ...query, ...only } } }))),
  );
  return (await Promise.all(each)).flat();
};

export const listAll = async (kind: Kind) => toldApart(await fetchAll([kind]));

export const listCohorts = () => listAll(KINDS.ds) as Promise<(Listed & Schemas["DatasetSummary"])[]>;

type Wanted = (part: Listed) => boolean;

export const listEverything = async (wanted: Wanted = () => false) =>
  titled(await fetchAll(Object.values(KINDS)), wanted);

/** Labels take a request for each owner, so only simpler models get theirs, and the parts that are `wanted`. */
async function titled(all: Listed[], wanted: Wanted): Promise<Listed[]> {
  const owners = ownersOf(toldApart(all));
  const labelled = all.map(async (one) => {
    const owner = owners.get(one.id);
    if (!owner || one.name || !(prefixOf(owner.id) === "alt" || wanted(one))) return one;
    const label = (await labelsOfParts(owner.id)).get(one.id) ?? sentence(kindOf(one.id).noun);
    return { ...one, label: `${label}: ${titleOf(owner)}` };
  });
  return toldApart(await Promise.all(labelled));
}

/** Newest first. */
function toldApart(all: Listed[]): Listed[] {
  const [seen, owners] = [new Map<string, number>(), ownersOf(all)];
  return [...all]
    .sort((a, b) => (a.created_at < b.created_at ? -1 : 1))
    .map((one) => {
      if (owners.has(one.id) && !one.name && !one.label) return one;
      const key = `${prefixOf(one.id)} ${titleOf(one)}`;
      seen.set(key, (seen.get(key) ?? 0) + 1);
      return seen.get(key)! > 1 ? { ...one, ordinal: seen.get(key) } : one;
    })
    .reverse();
}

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
  if (result.ordinal) return `${titleOf({ ...result, ordinal: undefined })} (${result.ordinal})`;
  if (result.name || result.label) return (result.name || result.label)!;
  const family = result.family ? ` (${result.family.replaceAll("_", " ")})` : "";
  const outcome = outcomeName(result);
  return `${sentence(kindOf(result.id).noun)}${outcome ? ` of ${outcome}` : ""}${family}`;
}

/** The results that its job made on the way, such as a study's models. */
export function partsOf(result: Listed, all: Listed[]): Listed[] {
  return all.filter((other) => other.job_id === result.job_id && rank(other) > rank(result));
}

/** By the id of each part, the result that its job was for. */
export function ownersOf(all: Listed[]): Map<string, Listed> {
  const first = new Map([...all].sort((a, b) => rank(b) - rank(a)).map((one) => [one.job_id, one]));
  const parts = all.filter((one) => rank(one) > rank(first.get(one.job_id)!));
  return new Map(parts.map((one) => [one.id, first.get(one.job_id)!]));
}

/** Those that are no part of another. */
export function withoutParts(all: Listed[]): Listed[] {
  const owners = ownersOf(all);
  return all.filter((one) => !owners.has(one.id));
}

const rank = (result: Listed) => Object.keys(KINDS).indexOf(prefixOf(result.id));

/** What one may choose to predict with. A study's own parts count once they have been given a name. */
export function predictors(all: Listed[]): Listed[] {
  const owners = ownersOf(all);
  const counts = (one: Listed) => one.name || prefixOf(owners.get(one.id)?.id ?? "alt") === "alt";
  return all.filter((one) => ["stu", "set", "mdl"].includes(prefixOf(one.id)) && counts(one));
}

/** The results of these kinds that a result's job made, and all others that their titles depend on. */
async function withItsJob(result: Listed, kinds: Kind[]): Promise<Listed[]> {
  const own = await fetchAll(kinds, { job_id: result.job_id });
  // One without a name is numbered among those of its kind that are no part of another.
  const namesakes = [...new Set([...withoutParts(own), ...own.filter(({ name }) => name)])].map((one) =>
    one.name ? fetchAll([kindOf(one.id)], { name: one.name }) : fetchAll(kindsDownTo(one)),
  );
  const all = new Map([...own, ...(await Promise.all(namesakes)).flat()].map((one) => [one.id, one]));
  return titled([...all.values()], ({ job_id }) => job_id === result.job_id);
}

const kindsDownTo = (result: Listed) => Object.values(KINDS).slice(0, rank(result) + 1);

/** A result's title as the lists have it, and what it is a part of. */
export async function placeOf(result: Listed): Promise<{ title: string; owner?: Listed }> {
  const all = await withItsJob(result, kindsDownTo(result));
  return {
    title: titleOf(all.find(({ id }) => id === result.id) ?? result),
    owner: ownersOf(all).get(result.id),
  };
}

export const listParts = async (result: Listed) =>
  partsOf(result, await withItsJob(result, Object.values(KINDS))).reverse();

/** Of these results, those that are no part of another. A revision needs no parent, so is looked for. */
export async function listLater(result: Listed, ids: string[]): Promise<Listed[]> {
  if (!ids.length && prefixOf(result.id) !== "stu") return [];
  const all = toldApart(await fetchAll([...new Set([KINDS.stu, ...ids.map(kindOf)])]));
  return withoutParts(all).filter((one) => ids.includes(one.id) || one.parent_id === result.id);
}
