/** Features that came about during follow-up, such as a transplant, and the columns that say when. */
import { namesOf, type Column } from "../cohort/columns";
import { asOptions, SelectField } from "../components/Fields";
import { More } from "../components/More";
import type { OutcomeDraft } from "./outcome";

interface Props {
  columns: Column[];
  features: string[];
  draft: OutcomeDraft;
  onChange: (draft: OutcomeDraft) => void;
}

export function ChangeFields({ columns, features, draft, onChange }: Props) {
  const time = columns.find(({ name }) => name === draft.time);
  const changes = new Map(Object.entries(draft.changes_at ?? {}));
  const moments = namesOf(columns.filter((one) => one !== time && one.type === time?.type));
  function set(feature: string, when?: string) {
    const next = new Map(changes);
    when === undefined ? next.delete(feature) : next.set(feature, when);
    onChange({ ...draft, changes_at: next.size ? Object.fromEntries(next) : undefined });
  }
  return (
    time && (
      <More title="Times of change: something came about during follow-up" used={changes.size}>
        <p class="about">
          Such as a transplant, which only those who lived long enough could get. No forecast can rest on it,
          so in place of a study you get one Cox regression, with its hazard ratios.
        </p>
        <div class="fields wide">
          {[...changes].map(([feature, when]) => (
            <div key={feature}>
              <SelectField
                label={`When “${feature}” came about`}
                hint="On the scale of follow-up, and empty for those who never had it."
                at="/outcome/changes_at"
                fault={when ? undefined : "Choose the column that says when."}
                value={when}
                options={asOptions(moments.filter((name) => name !== feature && name !== draft.event))}
                onChange={(chosen) => set(feature, chosen)}
              />
              <p class="buttons small">
                <button type="button" onClick={() => set(feature)}>
                  “{feature}” is known from the start
                </button>
              </p>
            </div>
          ))}
          <SelectField
            key={changes.size}
            label="A feature that came about later"
            none={changes.size ? "No other" : "None"}
            value=""
            options={asOptions(features.filter((name) => !changes.has(name)))}
            onChange={(feature) => set(feature, "")}
          />
        </div>
      </More>
    )
  );
}
