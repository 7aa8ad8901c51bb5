/** Which rows a request uses, and how they stand for their population. */
import { namesOf, type Cohort } from "../cohort/columns";
import { asOptions, SelectField, TextField } from "../components/Fields";
import { More } from "../components/More";
import { faultOf, number, typedThreshold } from "../format";
import { ConditionFields } from "./ConditionFields";
import { whereOf, type Where } from "./conditions";

export interface RowsDraft {
  where: Where;
  weights?: string | null;
  /** Typed as a percentage, or set by a remedy as a share. */
  prevalence?: string | number | null;
}

export const ALL_ROWS: RowsDraft = { where: [] };

const typedPrevalence = ({ prevalence }: RowsDraft) =>
  typeof prevalence === "number" ? number(100 * prevalence, 10) : (prevalence ?? "");

/** Null until all has been said. */
export function rowsOf(cohort: Cohort, draft: RowsDraft) {
  const where = whereOf(draft.where, cohort.columns);
  const prevalence = typedThreshold(typedPrevalence(draft), true);
  if (!where || prevalence instanceof Error) return null;
  return { where, weights: draft.weights ?? undefined, prevalence: prevalence ?? undefined };
}

export function RowsFields(props: {
  cohort: Cohort;
  draft: RowsDraft;
  change: (change: Partial<RowsDraft>) => void;
}) {
  const { cohort, draft, change } = props;
  return (
    <>
      <ConditionFields
        cohortId={cohort.id}
        columns={cohort.columns}
        at="/where"
        value={draft.where}
        onChange={(where) => change({ where })}
      />
      <More title="They are a survey, or a case-control sample" used={draft.weights || draft.prevalence}>
        <div class="fields wide">
          <SelectField
            label="Sampling weights"
            hint="How many of the population each row stands for."
            none="None"
            at="/weights"
            value={draft.weights ?? ""}
            options={asOptions(namesOf(cohort.columns.filter(({ type }) => type === "numeric")))}
            onChange={(weights) => change({ weights: weights || null })}
          />
          <TextField
            label="The outcome’s prevalence in the population"
            hint="If cases were sought out, so that the file has more than their share."
            numeric
            unit="%"
            at="/prevalence"
            value={typedPrevalence(draft)}
            fault={faultOf(typedThreshold(typedPrevalence(draft), true))}
            onChange={(prevalence) => change({ prevalence })}
          />
        </div>
      </More>
    </>
  );
}
