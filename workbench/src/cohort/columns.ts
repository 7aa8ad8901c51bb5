import { answer, api, at, everyPage, type Schemas } from "../api/client";

export type Column = Omit<Schemas["Column"], "levels"> &
  Omit<Schemas["ColumnDistribution"], "dates"> & { dates?: string[] | null };

export type Cohort = Omit<Schemas["Dataset"], "columns" | "recipe"> & { columns: Column[] };

/** A dataset, with each column's distribution. */
export async function fetchCohort(id: string): Promise<Cohort> {
  const [dataset, spreads] = await Promise.all([
    answer(api.GET("/v1/datasets/{id}", at(id))),
    everyPage((query) =>
      answer(api.GET("/v1/datasets/{id}/distributions", { params: { path: { id }, query } })),
    ),
  ]);
  return {
    ...dataset,
    columns: dataset.columns.map((column, k) => ({ ...column, levels: null, ...spreads[k]! })),
  };
}

const TYPES = { numeric: "Number", categorical: "Category", date: "Date", text: "Text" };

export const typeName = (column: Column) => (column.identifier ? "Identifier" : TYPES[column.type]);
export const namesOf = (columns: { name: string }[]) => columns.map((column) => column.name);
