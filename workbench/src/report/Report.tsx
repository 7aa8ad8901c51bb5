/** A result's report, in the service's own sentences and charts. */
import type { ComponentChild } from "preact";
import type { Schemas } from "../api/client";
import { fetchReport } from "../api/results";
import { Loaded } from "../components/Loaded";
import { Warnings } from "../components/Notes";
import { VERDICTS, type Verdict } from "../components/Verdict";
import { useLoad } from "../hooks/useLoad";
import { Figure } from "./Figure";
import { Table } from "./Table";

interface Props {
  id: string;
  verdict?: Verdict;
  /** It stands between the findings and the charts. */
  next?: ComponentChild;
}

export function Report({ id, verdict, next }: Props) {
  return (
    <Loaded of={useLoad(() => fetchReport(id), id)} waiting="Drawing up the report…">
      {(report) => {
        const notices = report.warnings.map((message) => ({ message }));
        const warnings = <Warnings title="Read before relying on this" notices={notices} />;
        const isVerdict = (topic: Schemas["TopicDocument"]) => verdict && topic.topic === "Verdict";
        return (
          <div class="report">
            <p class="lead">{[report.title, ...report.subtitle].join(" · ")}</p>
            {report.undermined && warnings}
            {verdict && (
              <section
                class={`verdict ${report.undermined && verdict === "supported" ? "doubt" : VERDICTS[verdict].tone}`}
              >
                <h2>
                  {VERDICTS[verdict].long}
                  {report.undermined && verdict === "supported" && ", unless a warning above undoes that"}
                </h2>
                {report.findings.find(isVerdict)?.lines.map((line) => (
                  <p>{line}</p>
                ))}
              </section>
            )}
            <section class="card">
              <h2>Findings</h2>
              <Facts
                facts={report.findings
                  .filter((one) => !isVerdict(one))
                  .map(({ topic, lines }) => [topic, ...lines])}
              />
              <p class="hint">{report.limits}</p>
            </section>
            {!report.undermined && warnings}
            {next}
            {report.sections.map((section) => (
              <Section section={section} theme={report.theme} />
            ))}
          </div>
        );
      }}
    </Loaded>
  );
}

function Section({ section, theme }: { section: Schemas["SectionDocument"]; theme: object }) {
  return (
    <section class="card">
      <h2>{section.title}</h2>
      {section.text && <p>{section.text}</p>}
      <Facts facts={section.facts} />
      {section.blocks.map((block) =>
        "views" in block ? <Figure figure={block} theme={theme} /> : <Table table={block} />,
      )}
    </section>
  );
}

/** Each is a heading, and then its lines. */
export function Facts({ facts }: { facts: string[][] }) {
  if (!facts.length) return null;
  return (
    <dl class="facts">
      {facts.map(([name, ...lines]) => (
        <div>
          <dt>{name}</dt>
          {lines.map((line) => (
            <dd>{line}</dd>
          ))}
        </div>
      ))}
    </dl>
  );
}
