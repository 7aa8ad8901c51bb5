import { useState } from "preact/hooks";
import { answer, api } from "../api/client";
import { titleOf, type Listed } from "../api/results";
import { SelectField } from "../components/Fields";
import { Form } from "../components/Form";
import { save } from "../download";

const DIALECTS = [
  ["postgres", "PostgreSQL or SQLite"],
  ["tsql", "SQL Server"],
  ["oracle", "Oracle"],
  ["snowflake", "Snowflake"],
  ["bigquery", "BigQuery"],
  ["duckdb", "DuckDB"],
] as const;
type Dialect = (typeof DIALECTS)[number][0];

const WRITTEN_OUT =
  /^(logistic|linear|cox|fine_gray|ridge|lasso|gam|sparse_regression|points|equation|recalibrated)$/;

export function SqlDownload({ model }: { model: Listed & { family: string } }) {
  const [dialect, setDialect] = useState<Dialect>("postgres");
  if (!WRITTEN_OUT.test(model.family)) return null;
  async function submit() {
    const params = { path: { id: model.id }, query: { format: "sql" as const, dialect } };
    const sql = await answer(api.GET("/v1/models/{id}/equation", { params, parseAs: "blob" }));
    save(sql, `${titleOf(model)} ${dialect}`, "sql");
  }
  return (
    <details class="card sql-download">
      <summary>Use it in a data warehouse</summary>
      <Form button="Save the SQL" onSubmit={submit}>
        <SelectField
          label="Database"
          hint="One expression. It gives the served prediction, or NULL for a row that it can’t answer."
          value={dialect}
          options={DIALECTS.map(([value, label]) => [value, label])}
          onChange={setDialect}
        />
      </Form>
    </details>
  );
}
