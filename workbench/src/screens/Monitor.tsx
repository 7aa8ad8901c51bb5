import { useState } from "preact/hooks";
import { answer, api, at, type Schemas } from "../api/client";
import { addressOf, prefixOf } from "../api/kinds";
import { listEverything, titleOf } from "../api/results";
import { SelectField } from "../components/Fields";
import { Loaded } from "../components/Loaded";
import { ProblemNote, Warnings } from "../components/Notes";
import { Page } from "../components/Page";
import { save } from "../download";
import { useAction } from "../hooks/useAction";
import { useDraft } from "../hooks/useDraft";
import { useLoad } from "../hooks/useLoad";
import { Challengers, Logging, Outcomes, Recalibrating } from "../library/Watching";
import { Document } from "../report/Report";
import { useMayWrite } from "../session";

const STATUSES = {
  steady: { tone: "good", title: "Steady" },
  drifting: { tone: "bad", title: "Drifting" },
  too_early: { tone: "plain", title: "Too early to tell" },
};
const PERIODS = [
  ["month", "Month"],
  ["quarter", "Quarter"],
  ["year", "Year"],
] as const;

async function modelBehind(id: string): Promise<string> {
  if (prefixOf(id) === "stu") return (await answer(api.GET("/v1/studies/{id}", at(id)))).consensus_model_id;
  return prefixOf(id) === "set"
    ? (await answer(api.GET("/v1/rashomon-sets/{id}", at(id)))).base_model_id
    : id;
}

export function Monitor({ name }: { name: string }) {
  const [{ period }, change] = useDraft({ period: "month" as (typeof PERIODS)[number][0] });
  const [moved, setMoved] = useState<Schemas["Alias"]>();
  const params = { path: { name }, query: { period } };
  const load = useLoad(async () => {
    const alias = await answer(api.GET("/v1/aliases/{name}", { params: { path: { name } } }));
    const asJson = { ...params, query: { period, format: "json" as const } };
    const [monitor, report, all, modelId] = await Promise.all([
      answer(api.GET("/v1/aliases/{name}/monitor", { params })),
      answer(api.GET("/v1/aliases/{name}/monitor/report", { params: asJson })) as Promise<
        Schemas["ReportDocument"]
      >,
      listEverything(({ id }) => id === alias.target_id || id === alias.shadow_id),
      modelBehind(alias.target_id),
    ]);
    return { alias, monitor, report, all, modelId };
  });
  const saving = useAction();
  const download = async () =>
    save(
      await answer(api.GET("/v1/aliases/{name}/monitor/report", { params, parseAs: "blob" })),
      `${name} monitor`,
      "html",
    );
  const target = load.value?.all.find(({ id }) => id === load.value!.alias.target_id);
  const mayWrite = useMayWrite();
  return (
    <Page
      title={`Monitor of “${name}”`}
      above={<a href="#/models">Own models</a>}
      lead={
        target && (
          <>
            It serves <a href={addressOf(target.id)}>{titleOf(target)}</a>.
          </>
        )
      }
      actions={
        <button aria-busy={saving.busy} onClick={() => saving.run(download)}>
          Download
        </button>
      }
    >
      <ProblemNote problem={saving.problem} />
      <div role="status">
        <Warnings title="It was moved. Tell those who call it" notices={moved?.warnings ?? []} />
      </div>
      <Loaded of={load}>
        {({ report, ...found }) => {
          const watched = { ...found, reload: load.reload };
          const hasLog = found.alias.log || found.monitor.periods.length > 0;
          return (
            <Document
              report={{
                ...report,
                title: "",
                sections: found.monitor.periods.length ? report.sections : [],
                subtitle: report.subtitle.filter((one) => one !== target?.id),
              }}
              lead={{ ...STATUSES[found.monitor.status], topic: report.findings[0]!.topic }}
              next={
                <div class="made-from">
                  {mayWrite && (
                    <>
                      {found.monitor.judged > 0 && <Recalibrating {...watched} />}
                      <Challengers {...watched} onMoved={setMoved} />
                      {hasLog && <Outcomes {...watched} />}
                      <Logging {...watched} />
                    </>
                  )}
                  {found.monitor.periods.length > 0 && (
                    <SelectField
                      label="Show by"
                      options={PERIODS}
                      value={period}
                      onChange={(chosen) => (change({ period: chosen }), load.reload())}
                    />
                  )}
                </div>
              }
            />
          );
        }}
      </Loaded>
    </Page>
  );
}
