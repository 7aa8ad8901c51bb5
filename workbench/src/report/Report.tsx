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
  verdict?: Verdict;
  /** A topic of the findings that answers what the user came for, and so stands first. */
  lead?: { topic: string; title: string; tone: string; after?: ComponentChild };
  /** It stands between the findings and the charts, or straight after a summary. */
  next?: ComponentChild;
  underCurve?: (feature: string) => ComponentChild;
}

export function Report({ id, ...props }: Props & { id: string }) {
  return (
    <Loaded of={useLoad(() => fetchReport(id), id)} waiting="Drawing up the report…">
      {(report) => <Document report={report} {...props} />}
    </Loaded>
  );
}

/** The address's fragment is the router's, so a link can't do this. */
function jumpTo(heading: HTMLElement) {
  heading.focus({ preventScroll: true });
  heading.parentElement!.scrollIntoView();
}

export function Document({
  report,
  verdict,
  lead,
  next,
  underCurve,
}: Props & { report: Schemas["ReportDocument"] }) {
  const { summary, undermined, sections, theme } = report;
  const warnings = (
    <Warnings title="Read before relying on this" notices={report.warnings.map((message) => ({ message }))} />
  );
  const linesOf = (topic: string) =>
    report.findings.find((one) => one.topic === topic)?.lines.map((line) => <p>{line}</p>);
  const apart = [lead?.topic, verdict && !summary && "Verdict"];
  const others = report.findings.filter(({ topic }) => !apart.includes(topic));
  const contents = sections.length > 3 && (
    <nav class="contents buttons small" aria-label="Contents">
      {sections.map(({ title }, k) => (
        <button onClick={() => jumpTo(document.getElementById(`section-${k}`)!)}>{title}</button>
      ))}
    </nav>
  );
  const inDoubt = undermined && verdict === "supported";
  return (
    <div class="report">
      <p class="lead">{[report.title, ...report.subtitle].filter(Boolean).join(" · ")}</p>
      {lead && (
        <section class={`verdict ${lead.tone}`}>
          <h2>{lead.title}</h2>
          {linesOf(lead.topic)}
          {lead.after}
        </section>
      )}
      {undermined && !summary && warnings}
      {verdict && (
        <section class={`verdict ${inDoubt ? "doubt" : VERDICTS[verdict].tone}`}>
          <h2>
            {VERDICTS[verdict].long}
            {inDoubt && ", unless a warning undoes that"}
          </h2>
          {summary ? summary.split("\n").map((line) => <p class="in-brief">{line}</p>) : linesOf("Verdict")}
        </section>
      )}
      {summary && [undermined && warnings, next, contents]}
      {others.length > 0 && (
        <section class="card">
          <h2>Findings</h2>
          <Facts facts={others.map(({ topic, lines }) => [topic, ...lines])} />
          <p class="hint">{report.limits}</p>
        </section>
      )}
      {!undermined && warnings}
      {!summary && next}
      {!summary && contents}
      {sections.map((section, k) => (
        <section class="card">
          <h2 id={`section-${k}`} tabIndex={-1}>
            {section.title}
          </h2>
          {section.text && <p>{section.text}</p>}
          <Facts facts={section.facts} />
          {section.blocks.map((block) =>
            "views" in block ? <Figure figure={block} {...{ theme, underCurve }} /> : <Table table={block} />,
          )}
        </section>
      ))}
    </div>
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
