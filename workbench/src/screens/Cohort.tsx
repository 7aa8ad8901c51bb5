import { useState } from "preact/hooks";
import { listCohorts } from "../api/results";
import { ColumnCards } from "../cohort/ColumnCards";
import { fetchCohort, type Cohort as Fetched } from "../cohort/columns";
import { REPLACES, useRemedies } from "../cohort/useUpload";
import { Loaded } from "../components/Loaded";
import { Warnings } from "../components/Notes";
import { NextSteps, Page } from "../components/Page";
import { counted, listed, moment, percent } from "../format";
import { useLoad } from "../hooks/useLoad";
import { Deletion } from "../library/Deletion";
import { ResultActions } from "../library/ResultActions";
import { Facts } from "../report/Report";
import { forward } from "../router";
import { useMayWrite } from "../session";

export function Cohort({ id }: { id: string }) {
  const cohort = useLoad(() => fetchCohort(id));
  return <Loaded of={cohort}>{(value) => <AsRead cohort={value} reload={cohort.reload} />}</Loaded>;
}

function AsRead({ cohort, reload }: { cohort: Fetched; reload: () => void }) {
  const { id, columns, row_count, labels } = cohort;
  const remedies = useRemedies(cohort.job_id, { ...cohort.provenance.request, name: cohort.name }, id);
  const missing = columns.reduce((sum, column) => sum + column.missing, 0) / (row_count * columns.length);
  const earlier = Array.isArray(labels) ? undefined : labels?.[REPLACES];
  const mayWrite = useMayWrite();
  return (
    <Page
      title={cohort.name}
      above={<a href="#/cohorts">Cohorts</a>}
      lead={[
        counted(row_count, "row"),
        counted(columns.length, "column"),
        missing ? `${percent(missing)} of cells missing` : "no cell missing",
        moment(cohort.created_at),
      ].join(" · ")}
      actions={<ResultActions result={cohort} onRenamed={reload} onDeleted={() => forward("#/cohorts")} />}
    >
      {mayWrite && earlier && <EarlierReading id={earlier} />}
      <Warnings title="Check how it was read" notices={cohort.warnings} follow={remedies.follow} />
      {remedies.status}
      {mayWrite && (
        <NextSteps
          steps={[
            [
              `#/studies/new?cohort=${id}`,
              "Start a study",
              "Find out what predicts an outcome, and how well",
            ],
            [
              `#/models/new?cohort=${id}`,
              "Check your own model",
              "A score in one of these columns, or an equation",
            ],
          ]}
        />
      )}
      <details class="card">
        <summary>How the file was read</summary>
        <Facts facts={decisions(cohort)} />
      </details>
      <ColumnCards cohort={cohort} />
    </Page>
  );
}

const SEPARATORS: Record<string, string> = { ",": "Commas", ";": "Semicolons", "\t": "Tabs", "|": "Pipes" };

function decisions({ read_as: read }: Fetched): string[][] {
  const facts = {
    Format: read.format.toUpperCase(),
    Encoding: read.encoding,
    Sheet: read.sheet,
    "Cells are split by": read.delimiter && (SEPARATORS[read.delimiter] ?? read.delimiter),
    "Decimal mark": read.decimal && (read.decimal === "," ? "Comma" : "Point"),
    Dates: read.date_order && (read.date_order === "day_first" ? "Day first" : "Month first"),
    "Column names": read.header_row && `Row ${read.header_row}`,
    "Taken for missing": listed(
      read.missing?.map((spelling) => (spelling ? `“${spelling}”` : "empty cells")) ?? [],
    ),
    "Rows left out": listed(read.skipped_rows?.map(String) ?? []),
    "Empty rows left out": read.empty_rows,
    "Empty columns left out": read.empty_columns,
  };
  return [
    ...Object.entries(facts).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])),
    ...(read.columns ?? []).map(({ column, message }) => [column, message]),
  ];
}

function EarlierReading({ id }: { id: string }) {
  const cohorts = useLoad(listCohorts);
  const [deleting, setDeleting] = useState(false);
  const earlier = cohorts.value?.find((one) => one.id === id);
  if (!earlier) return null;
  return (
    <div class="note plain">
      <p>
        This is a new reading of the file. <a href={`#/cohorts/${id}`}>The earlier one</a> is still stored.
      </p>
      <button onClick={() => setDeleting(true)}>Delete the earlier one</button>
      {deleting && (
        <Deletion result={earlier} onClose={() => setDeleting(false)} onDeleted={cohorts.reload} />
      )}
    </div>
  );
}
