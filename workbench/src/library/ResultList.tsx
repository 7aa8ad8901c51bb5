import type { ComponentChild } from "preact";
import { addressOf, kindOf } from "../api/kinds";
import { labelOf, READ_WITH, titleOf, type Listed } from "../api/results";
import { Some } from "../components/Some";
import { VerdictChip } from "../components/Verdict";
import { counted, moment, sentence } from "../format";

interface Props {
  results: Listed[];
  /** To name each result's cohort. */
  cohorts?: Listed[];
  address?: (id: string) => string;
  actions?: (result: Listed) => ComponentChild;
}

export function ResultList({ results, cohorts = [], address = addressOf, actions }: Props) {
  const names = new Map(cohorts.map((cohort) => [cohort.id, titleOf(cohort)]));
  const about = (result: Listed) => [
    sentence(kindOf(result.id).noun),
    result.row_count && counted(result.row_count, "row"),
    labelOf(result, READ_WITH),
    names.get(result.dataset_id ?? ""),
    moment(result.created_at),
  ];
  return (
    <Some of={results} first={50}>
      {(shown) => (
        <ul class="rows card">
          {shown.map((result) => (
            <li key={result.id}>
              <div>
                <a href={address(result.id)}>{titleOf(result)}</a>{" "}
                {result.verdict && <VerdictChip verdict={result.verdict} />}
                <p class="hint">{about(result).filter(Boolean).join(" · ")}</p>
              </div>
              {actions && <div class="buttons small">{actions(result)}</div>}
            </li>
          ))}
        </ul>
      )}
    </Some>
  );
}
