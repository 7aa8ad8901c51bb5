import { answer, api, type Schemas } from "../api/client";
import { Warnings } from "../components/Notes";
import { counted, whole } from "../format";
import { ResultPage } from "../library/ResultPage";

export function Batch({ id }: { id: string }) {
  const params = { path: { id }, query: { limit: 1 } };
  return (
    <ResultPage
      fetch={() => answer(api.GET("/v1/batch-predictions/{id}", { params })) as Promise<Schemas["BatchPage"]>}
    >
      {(batch) => (
        <>
          <Warnings title="Read before relying on this" notices={batch.warnings} />
          <p class="card">
            Predictions for{" "}
            {batch.withheld_count ? `${whole(batch.row_count - batch.withheld_count)} of the ` : ""}
            {counted(batch.row_count, "row")} of <a href={`#/cohorts/${batch.dataset_id}`}>a cohort</a>.
            Download them as a table for a spreadsheet
            {batch.withheld_count ? ", which says why each of the others is withheld" : ""}.
          </p>
        </>
      )}
    </ResultPage>
  );
}
