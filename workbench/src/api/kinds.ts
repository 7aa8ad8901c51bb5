/** The kinds of result: what the API and a doctor each call them, and where each is shown. */

// A result that a job was for comes before those that the job made on its way.
export const KINDS = {
  ds: { name: "dataset", path: "/v1/datasets", screen: "cohorts", noun: "cohort", plural: "cohorts" },
  stu: { name: "study", path: "/v1/studies", screen: "studies", noun: "study", plural: "studies" },
  alt: {
    name: "alternative",
    path: "/v1/alternatives",
    screen: "results",
    noun: "search for simpler models",
    plural: "searches for simpler models",
  },
  set: {
    name: "rashomon_set",
    path: "/v1/rashomon-sets",
    screen: "results",
    noun: "set of models",
    plural: "sets of models",
  },
  mdl: { name: "model", path: "/v1/models", screen: "models", noun: "model", plural: "models" },
  ev: {
    name: "evaluation",
    path: "/v1/evaluations",
    screen: "results",
    noun: "evaluation",
    plural: "evaluations",
  },
  exp: {
    name: "explanation",
    path: "/v1/explanations",
    screen: "results",
    noun: "explanation",
    plural: "explanations",
  },
  rev: { name: "review", path: "/v1/reviews", screen: "reviews", noun: "review", plural: "reviews" },
  bat: {
    name: "batch_prediction",
    path: "/v1/batch-predictions",
    screen: "batches",
    noun: "batch of predictions",
    plural: "batches of predictions",
  },
} as const;

export type Prefix = keyof typeof KINDS;
export type Kind = (typeof KINDS)[Prefix];

export const prefixOf = (id: string) => id.split("_")[0] as Prefix;
export const kindOf = (id: string): Kind => KINDS[prefixOf(id)];
export const kindNamed = (name: string) => Object.values(KINDS).find((kind) => kind.name === name);
export const addressOf = (id: string) => `#/${kindOf(id).screen}/${id}`;
export const monitorAddress = (alias: string) => `#/monitor?${new URLSearchParams({ alias })}`;
