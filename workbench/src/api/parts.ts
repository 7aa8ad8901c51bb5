/** What a result calls the parts that its job made on the way. */
import { counted } from "../format";
import { answer, api, at, type Schemas } from "./client";
import { prefixOf } from "./kinds";

const FORMS = { points: "Points score", regression: "Regression", additive: "Additive model" };

export const stepTitle = ({ form, features }: Schemas["Alternatives"]["steps"][number]) =>
  `${FORMS[form]} of ${counted(features.length, "feature")}`;

const known = new Map<string, Promise<Map<string, string>>>();

/** By id. A result's parts never change, so each is asked once. */
export function labelsOfParts(id: string): Promise<Map<string, string>> {
  if (!known.has(id)) {
    const labels = fetchLabels(id).then(
      (pairs) => new Map(pairs as [string, string][]),
      () => (known.delete(id), new Map()),
    );
    known.set(id, labels);
  }
  return known.get(id)!;
}

async function fetchLabels(id: string): Promise<(string | null | undefined)[][]> {
  if (prefixOf(id) === "alt") {
    const { steps } = await answer(api.GET("/v1/alternatives/{id}", at(id)));
    return steps.map((step) => [step.model_id, stepTitle(step)]);
  }
  if (prefixOf(id) === "set") {
    const { explanation_id } = await answer(api.GET("/v1/rashomon-sets/{id}", at(id)));
    const { model_names = {} } = await answer(api.GET("/v1/explanations/{id}", at(explanation_id)));
    return [...Object.entries(model_names), [explanation_id, "Curves"]];
  }
  if (prefixOf(id) !== "stu") return [];
  const study = await answer(api.GET("/v1/studies/{id}", at(id)));
  return [
    ...(await labelsOfParts(study.rashomon_set_id)),
    [study.rashomon_set_id, "Members"],
    [study.consensus_model_id, "Consensus"],
    [study.benchmark_model_id, "Benchmark"],
    [study.validation_id, "Validation"],
    [study.importance_id, "Importance"],
    [study.necessity_id, "Necessity"],
  ];
}
