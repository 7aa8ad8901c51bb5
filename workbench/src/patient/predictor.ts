/** A study, a set or a model, as something to ask about one patient. */
import { answer, api, at, type Schemas } from "../api/client";
import { prefixOf } from "../api/kinds";
import { dependentsOf, titleOf } from "../api/results";

export type Row = Record<string, number | string | null>;
export type Prediction = Schemas["Prediction"] & Partial<Schemas["SetPrediction"]>;
export type Predictor = Awaited<ReturnType<typeof fetchPredictor>>;

/** The study that made a model or a set, or for which it was made as a simpler alternative. */
async function studyBehind(id: string, jobId: string) {
  for (const made of (await dependentsOf(id)).results) {
    if (made.kind === "study") {
      const study = await answer(api.GET("/v1/studies/{id}", at(made.id)));
      if (study.job_id === jobId) return study;
    } else if (made.kind === "alternative") {
      const { job_id, study_id } = await answer(api.GET("/v1/alternatives/{id}", at(made.id)));
      if (job_id === jobId) return answer(api.GET("/v1/studies/{id}", at(study_id)));
    }
  }
}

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
  // A study's own predictions carry its verdict, and those of its parts don't.
  const behind = study ? undefined : await studyBehind(id, (set ?? model).job_id);
  const inherited =
    behind && behind.verdict !== "supported" ? [`Its study found: ${behind.findings[0]!.message}`] : [];
  return {
    id,
    modelId,
    title: titleOf(study ?? set ?? model),
    predicts,
    features,
    cohortId: model.dataset_id,
    /** What a prediction's figures are. Among classes, they are one class's probability. */
    scale: model.gives_points ? "points" : model.outcome.type === "continuous" ? "number" : "risk",
    explainedClass: set?.profile.class == null ? undefined : String(set.profile.class),
    takesThreshold: !model.gives_points && (model.outcome.type !== "multiclass" || Boolean(set)),
    members: set?.members.length ?? 1,
    threshold: study?.threshold ?? null,
    noSignal: behind?.verdict === "no_signal" || findings.some(({ code }) => code === "no_signal"),
    caveats: [
      ...inherited.map((message) => ({ message })),
      ...findings.filter(
        ({ code, values }) => values?.warning || (!study && ["no_signal", "miscalibrated"].includes(code)),
      ),
    ],
  } as const;
}

export async function predict({ id }: Predictor, row: Row, threshold: number | null): Promise<Prediction> {
  const path = prefixOf(id) === "stu" ? "/v1/studies/{id}/predictions" : "/v1/rashomon-sets/{id}/predictions";
  const answered = await (prefixOf(id) === "mdl"
    ? answer(api.POST("/v1/models/{id}/predictions", { ...at(id), body: { rows: [row] } }))
    : answer(api.POST(path, { ...at(id), body: { rows: [row], threshold } })));
  return (answered as { predictions: Prediction[] }).predictions[0]!;
}

export function explain({ id, modelId, explainedClass }: Predictor, row: Row) {
  const body = { rows: [row], class: explainedClass };
  return prefixOf(id) === "stu"
    ? answer(api.POST("/v1/studies/{id}/explanations", { ...at(id), body }))
    : answer(api.POST("/v1/models/{id}/explanations", { ...at(modelId), body }));
}
