/** A study, a set or a model, as something to ask about one patient. */
import { answer, api, at, type Schemas } from "../api/client";
import { prefixOf } from "../api/kinds";
import { placeOf } from "../api/results";

export type Row = Record<string, number | string | null>;
export type Prediction = Schemas["Prediction"] & Partial<Schemas["SetPrediction"]>;
export type Predictor = Awaited<ReturnType<typeof fetchPredictor>>;

export async function fetchPredictor(id: string) {
  const study = prefixOf(id) === "stu" ? await answer(api.GET("/v1/studies/{id}", at(id))) : undefined;
  const setId = prefixOf(id) === "set" ? id : study?.rashomon_set_id;
  const set = setId ? await answer(api.GET("/v1/rashomon-sets/{id}", at(setId))) : undefined;
  const modelId = study?.consensus_model_id ?? set?.base_model_id ?? id;
  const [model, { predicts, features }, findings] = await Promise.all([
    answer(api.GET("/v1/models/{id}", at(modelId))),
    answer(api.GET("/v1/models/{id}/features", at(modelId))),
    study?.findings ??
      answer(api.GET(set ? "/v1/rashomon-sets/{id}/findings" : "/v1/models/{id}/findings", at(id))).then(
        (all) => all.items,
      ),
  ]);
  const { title, owner } = await placeOf(study ?? set ?? model);
  return {
    id,
    modelId,
    title,
    titles: new Map(features.flatMap(({ name, title }) => (title ? [[name, title] as const] : []))),
    points: set ? null : model.points,
    timeUnit: model.outcome.type === "time_to_event" ? model.outcome.unit : null,
    predicts,
    features,
    cohortId: model.dataset_id,
    /** What a prediction's figures are. Among classes, they are one class's probability. */
    scale: model.gives_points ? "points" : model.outcome.type === "continuous" ? "number" : "risk",
    explainedClass: set?.profile.class == null ? undefined : String(set.profile.class),
    takesThreshold: !model.gives_points && (model.outcome.type !== "multiclass" || Boolean(set)),
    members: set?.members.length ?? 1,
    threshold: study ? study.threshold : await thresholdOf(owner?.id),
    caveats: findings.filter(({ values }) => values?.warning),
  } as const;
}

/** That of the study that a model came from. */
async function thresholdOf(id?: string): Promise<number | null> {
  if (id && prefixOf(id) === "alt")
    return thresholdOf((await answer(api.GET("/v1/alternatives/{id}", at(id)))).study_id);
  return id && prefixOf(id) === "stu" ? (await answer(api.GET("/v1/studies/{id}", at(id)))).threshold : null;
}

export async function predict(
  { id }: Predictor,
  row: Row,
  threshold: number | null,
  force: boolean,
): Promise<Prediction> {
  const path = prefixOf(id) === "stu" ? "/v1/studies/{id}/predictions" : "/v1/rashomon-sets/{id}/predictions";
  const answered = await (prefixOf(id) === "mdl"
    ? answer(api.POST("/v1/models/{id}/predictions", { ...at(id), body: { rows: [row], force } }))
    : answer(api.POST(path, { ...at(id), body: { rows: [row], threshold, force } })));
  return (answered as { predictions: Prediction[] }).predictions[0]!;
}

export function explain({ id, modelId, explainedClass }: Predictor, row: Row, force: boolean) {
  const body = { rows: [row], class: explainedClass, force };
  return prefixOf(id) === "stu"
    ? answer(api.POST("/v1/studies/{id}/explanations", { ...at(id), body }))
    : answer(api.POST("/v1/models/{id}/explanations", { ...at(modelId), body }));
}
