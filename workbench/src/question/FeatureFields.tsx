/** Choosing the columns to predict from. */
import { useState } from "preact/hooks";
import { namesOf, typeName, type Cohort, type Column } from "../cohort/columns";
import { TextField, Tick, useFault } from "../components/Fields";
import { Some } from "../components/Some";
import { counted, matches, percent, whole } from "../format";
import { toggled } from "../lists";
import { canBeFeature, candidates, isUsed, wordsFor, type StudyDraft } from "./study";

interface Props {
  cohort: Cohort;
  draft: StudyDraft;
  change: (change: Partial<StudyDraft>) => void;
}

export function FeatureFields({ cohort, draft, change, leaking }: Props & { leaking: string[] }) {
  const [sought, setSought] = useState("");
  const all = candidates(cohort, draft);
  const found = all.filter((column) => matches(column.name, sought));
  const used = all.filter((column) => isUsed(column, draft));
  const ordinary = found.filter((column) => canBeFeature(column) && !column.identifier);
  const refused = [useFault("/features"), useFault("/categorical"), useFault("/exclude")].find(Boolean);
  const use = (columns: Column[], on: boolean) =>
    change({
      exclude: toggled(draft.exclude, namesOf(columns.filter(canBeFeature)), !on),
      insisted: toggled(draft.insisted, namesOf(columns.filter((column) => column.identifier)), on),
    });
  const about = (column: Column) => [
    draft.categorical.includes(column.name) ? "Category" : typeName(column),
    column.distinct <= 1 && !canBeFeature(column) && "never varies",
    column.missing > 0 && `${percent(column.missing / cohort.row_count)} missing`,
  ];
  return (
    <>
      {all.length > 12 && <TextField label="Find a column" value={sought} onChange={setSought} />}
      <div class="buttons small">
        <button type="button" onClick={() => use(ordinary, true)}>
          {sought ? "Tick these" : "Tick all"}
        </button>
        <button type="button" onClick={() => use(found, false)}>
          {sought ? "Untick these" : "Untick all"}
        </button>
        <span class="hint" role="status">
          {whole(used.length)} of {counted(all.length, "column")} ticked
        </span>
      </div>
      <Some of={found} first={300}>
        {(shown) => (
          <div class="ticks" role="group" aria-label="Features">
            {shown.map((column) => (
              <Tick
                key={column.name}
                checked={isUsed(column, draft)}
                disabled={!canBeFeature(column)}
                onChange={(on) => use([column], on)}
              >
                {column.name}{" "}
                {leaking.includes(column.name) && <span class="chip bad">May leak the outcome</span>}
                <small>{about(column).filter(Boolean).join(" · ")}</small>
              </Tick>
            ))}
          </div>
        )}
      </Some>
      <p class="hint fault">{used.length ? refused : "Tick at least one column."}</p>
      <Wording {...{ cohort, draft, change }} columns={found.filter((column) => used.includes(column))} />
    </>
  );
}

function Wording({ columns, draft, change }: Props & { columns: Column[] }) {
  const [open, setOpen] = useState(false);
  const row = ({ name, type, unit }: Column) => (
    <fieldset key={name} class="wording">
      <legend>{name}</legend>
      <TextField
        label="Call it"
        maxLength={100}
        value={wordsFor(draft.titles, name)}
        onChange={(text) => change({ titles: { ...draft.titles, [name]: text } })}
      />
      {type === "numeric" && !unit && (
        <TextField
          label="Unit"
          maxLength={100}
          at={`/units/${name}`}
          value={wordsFor(draft.units, name)}
          onChange={(text) => change({ units: { ...draft.units, [name]: text } })}
        />
      )}
      {type === "numeric" && (
        <Tick
          checked={draft.categorical.includes(name)}
          onChange={(on) => change({ categorical: toggled(draft.categorical, [name], on) })}
        >
          Its numbers are codes
        </Tick>
      )}
    </fieldset>
  );
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>Give them names and units, or say that numbers are codes</summary>
      {open && (
        <Some of={columns} first={20}>
          {(shown) => shown.map(row)}
        </Some>
      )}
    </details>
  );
}
