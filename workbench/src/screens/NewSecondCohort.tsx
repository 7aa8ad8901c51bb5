import { answer, api, at } from "../api/client";
import { CohortField } from "../cohort/CohortField";
import { Form, watch } from "../components/Form";
import { useDraft } from "../hooks/useDraft";
import { FollowUpPage } from "../library/FollowUpPage";
import { wordsFor } from "../question/study";

/** A built cohort's recipe, on other patients' tables. */
export function NewSecondCohort({ id }: { id: string }) {
  const [{ tables }, change] = useDraft({ tables: {} as Record<string, string> });
  return (
    <FollowUpPage
      title="Second cohort"
      lead="Other patients’ records get exactly the same columns, so that a model can be tested on them."
      fetch={() => answer(api.GET("/v1/datasets/{id}", at(id)))}
    >
      {({ provenance }, name) => (
        <Form
          amends
          button="Build the cohort"
          onSubmit={async (amended) =>
            watch(await answer(api.POST("/v1/extractions", { body: amended({ like: id, tables, name }) })))
          }
        >
          {Object.keys(provenance.request.tables ?? {}).map((table) => (
            <CohortField
              label={`The table “${table}”`}
              at={`/tables/${table}`}
              value={wordsFor(tables, table)}
              onChange={(chosen) => change({ tables: { ...tables, [table]: chosen } })}
            />
          ))}
        </Form>
      )}
    </FollowUpPage>
  );
}
