/** How each column was read. */
import { useState } from "preact/hooks";
import type { Schemas } from "../api/client";
import { TextField } from "../components/Fields";
import { Some } from "../components/Some";
import { counted, matches, number, percent, whole } from "../format";
import { typeName, type Cohort, type Column } from "./columns";

const MOST_LEVELS = 4;

export function ColumnCards({ cohort }: { cohort: Cohort }) {
  const [sought, setSought] = useState("");
  const found = cohort.columns.filter((column) => matches(column.name, sought));
  const doubted = new Set(cohort.warnings.flatMap((notice) => notice.columns ?? []));
  return (
    <section>
      <h2>Columns</h2>
      <p class="about">So that a stray value can’t squash them, histograms leave out up to 1% at each end.</p>
      {cohort.columns.length > 12 && <TextField label="Find a column" value={sought} onChange={setSought} />}
      {found.length === 0 && <p role="status">No column has such a name.</p>}
      <Some of={found} first={48}>
        {(shown) => (
          <ul class="columns">
            {shown.map((column) => (
              <li class="card" key={column.name}>
                <h3>{column.name}</h3>
                <p class="hint">
                  {typeName(column)}
                  {column.unit && ` in ${column.unit}`} ·{" "}
                  {column.missing
                    ? `${whole(column.missing)} missing (${percent(column.missing / cohort.row_count)})`
                    : "none missing"}{" "}
                  {doubted.has(column.name) && <span class="chip doubt">See the warning</span>}
                </p>
                <Spread column={column} />
              </li>
            ))}
          </ul>
        )}
      </Some>
    </section>
  );
}

function Spread({ column: { numbers, levels, dates, distinct } }: { column: Column }) {
  if (numbers?.histogram) {
    return (
      <>
        <Histogram {...numbers.histogram} />
        <p class="hint">
          Median {number(numbers.median)}
          {numbers.lowest !== null && `, from ${number(numbers.lowest)} to ${number(numbers.highest!)}`}
        </p>
      </>
    );
  }
  if (!levels) {
    return (
      <p class="hint">{dates ? `From ${dates[0]} to ${dates[1]}` : counted(distinct, "different value")}</p>
    );
  }
  const commonest = [...levels].sort((a, b) => (b.count ?? 0) - (a.count ?? 0)).slice(0, MOST_LEVELS);
  return (
    <>
      {levels
        .filter((level) => commonest.includes(level))
        .map(({ level, count, share }) => (
          <div class="level">
            <span>{level}</span>
            <span class="bar">
              <span style={{ width: `${100 * (share ?? 0)}%` }} />
            </span>
            <span>{count === null ? "hidden" : whole(count)}</span>
          </div>
        ))}
      {distinct > commonest.length && (
        <p class="hint">and {counted(distinct - commonest.length, "other value")}</p>
      )}
    </>
  );
}

function Histogram({ start, end, counts }: Schemas["Histogram"]) {
  const most = Math.max(...counts);
  return (
    <div class="histogram" role="img" aria-label={`Most values lie from ${number(start)} to ${number(end)}`}>
      <div>
        {counts.map((count) => (
          <span style={{ height: count ? `max(1px, ${(100 * count) / most}%)` : "0" }} />
        ))}
      </div>
      <span>{number(start)}</span>
      <span>{number(end)}</span>
    </div>
  );
}
