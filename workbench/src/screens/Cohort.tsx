import { useState } from "preact/hooks";
import type { Options } from "../api/remedies";
import { labelOf, listCohorts, READ_WITH, REPLACES, titleOf, type Listed } from "../api/results";
import { ColumnCards } from "../cohort/ColumnCards";
import { fetchCohort, namesOf, type Cohort as Fetched } from "../cohort/columns";
import { ReadingForm } from "../cohort/ReadingForm";
import { Rows } from "../cohort/Rows";
import { useRereading } from "../cohort/useUpload";
import { Loaded } from "../components/Loaded";
import { More } from "../components/More";
import { Warnings } from "../components/Notes";
import { NextSteps, Page } from "../components/Page";
import { InWords } from "../extraction/InWords";
import { counted, listed, moment, percent } from "../format";
import { useLoad } from "../hooks/useLoad";
import { Deletion } from "../library/Deletion";
import { MadeFrom } from "../library/MadeFrom";
import { ResultActions } from "../library/ResultActions";
import { Facts } from "../report/Report";
import { forward } from "../router";
import { useMaySeeRows, useMayWrite } from "../session";
import { worded } from "../wording";

export function Cohort({ id }: { id: string }) {
  const cohort = useLoad(() => fetchCohort(id));
  return <Loaded of={cohort}>{(value) => <AsRead cohort={value} reload={cohort.reload} />}</Loaded>;
}

function AsRead({ cohort, reload }: { cohort: Fetched; reload: () => void }) {
  const { id, columns, row_count, extraction } = cohort;
  const remedies = useRereading(cohort);
  const missing = columns.reduce((sum, column) => sum + column.missing, 0) / (row_count * columns.length);
  const cohorts = useLoad(listCohorts, cohort.name);
  const find = (wanted?: string) => cohorts.value?.find((one) => one.id === wanted);
  const earlier = find(labelOf(cohort, REPLACES));
  const sent = cohort.provenance.request.options as Options | undefined;
  const maySeeRows = useMaySeeRows();
  const mayWrite = useMayWrite();
  return (
    <Page
      title={titleOf(find(id) ?? cohort)}
      above={<a href="#/cohorts">Cohorts</a>}
      lead={[
        counted(row_count, "row"),
        counted(columns.length, "column"),
        missing ? `${percent(missing)} of cells missing` : "no cell missing",
        moment(cohort.created_at),
        labelOf(cohort, READ_WITH),
      ]
        .filter(Boolean)
        .join(" · ")}
      actions={<ResultActions result={cohort} onRenamed={reload} onDeleted={() => forward("#/cohorts")} />}
    >
      {mayWrite && earlier?.sha256 === cohort.sha256 && (
        <EarlierReading earlier={earlier} onDeleted={cohorts.reload} />
      )}
      <Warnings title="Check how it was read" notices={cohort.warnings} follow={remedies.follow} />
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
            Boolean(extraction) && [
              `#/cohorts/${id}/like`,
              "Build one like it",
              "From other patients’ tables, to test a model on",
            ],
            Boolean(extraction && cohort.provenance.request.recipe) && [
              `#/cohorts/new?from=${id}`,
              "Change the recipe",
              "Build another cohort, starting from this one’s",
            ],
          ]}
        />
      )}
      <MadeFrom result={cohort} />
      {extraction && (
        <section class="card">
          <h2>How it was built</h2>
          <InWords {...extraction} />
        </section>
      )}
      {maySeeRows && (
        <div class="card brief">
          <More title="See its rows" used={false}>
            <Rows cohort={cohort} />
          </More>
        </div>
      )}
      <details class="card">
        <summary>How the file was read</summary>
        <Facts facts={decisions(cohort)} />
      </details>
      {mayWrite && sent && <ReadingForm sent={sent} columns={namesOf(columns)} onSubmit={remedies.reread} />}
      {remedies.status}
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
    ...(read.columns ?? []).map(({ column, message }) => [column, worded(message)]),
  ];
}

function EarlierReading({ earlier, onDeleted }: { earlier: Listed; onDeleted: () => void }) {
  const [deleting, setDeleting] = useState(false);
  return (
    <div class="note plain">
      <p>
        This is a new reading of the file. <a href={`#/cohorts/${earlier.id}`}>The earlier one</a> is still
        stored.
      </p>
      <button onClick={() => setDeleting(true)}>Delete the earlier one</button>
      {deleting && <Deletion result={earlier} onClose={() => setDeleting(false)} onDeleted={onDeleted} />}
    </div>
  );
}
