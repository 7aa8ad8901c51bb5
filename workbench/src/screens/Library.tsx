import { KINDS, kindOf, prefixOf, type Prefix } from "../api/kinds";
import { listEverything, titleOf, withoutParts, type Listed } from "../api/results";
import { SelectField, TextField, Tick } from "../components/Fields";
import { Loaded } from "../components/Loaded";
import { Empty, Page } from "../components/Page";
import { counted, matches, sentence } from "../format";
import { useDraft } from "../hooks/useDraft";
import { useLoad } from "../hooks/useLoad";
import { ResultActions } from "../library/ResultActions";
import { ResultList } from "../library/ResultList";

const KIND_OPTIONS = Object.entries(KINDS).map(
  ([prefix, kind]) => [prefix as Prefix, sentence(kind.plural)] as const,
);

export function Library() {
  const [{ sought, kind, parts }, change] = useDraft({ sought: "", kind: "" as Prefix | "", parts: false });
  const results = useLoad(() => listEverything(() => parts));
  function found(all: Listed[]) {
    const names = new Map(all.map((one) => [one.id, one.name]));
    const text = (one: Listed) =>
      [titleOf(one), kindOf(one.id).noun, names.get(one.dataset_id ?? ""), one.id].join(" ");
    return (parts ? all : withoutParts(all)).filter(
      (one) => (!kind || prefixOf(one.id) === kind) && matches(text(one), sought),
    );
  }
  return (
    <Page title="Library" lead="Everything in this workspace, newest first.">
      <Loaded of={results}>
        {(all) => {
          if (!all.length)
            return <Empty title="Nothing here yet">Cohorts, studies and models will be kept here.</Empty>;
          const shown = found(all);
          return (
            <>
              <div class="fields filters" role="search">
                <TextField
                  label="Find by name or cohort"
                  value={sought}
                  onChange={(text) => change({ sought: text })}
                />
                <SelectField
                  label="Kind"
                  none="All kinds"
                  value={kind}
                  options={KIND_OPTIONS}
                  onChange={(chosen) => change({ kind: chosen })}
                />
                <Tick checked={parts} onChange={(on) => (change({ parts: on }), results.reload())}>
                  Also the parts of studies
                </Tick>
              </div>
              <p class="hint" role="status">
                {shown.length ? counted(shown.length, "result") : "Nothing matches."}
              </p>
              <ResultList
                results={shown}
                cohorts={all}
                actions={(result) => (
                  <ResultActions result={result} onRenamed={results.reload} onDeleted={results.reload} />
                )}
              />
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}
