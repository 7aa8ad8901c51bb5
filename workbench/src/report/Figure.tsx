import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Schemas } from "../api/client";
import { SelectField } from "../components/Fields";
import { Warnings } from "../components/Notes";
import { save } from "../download";
import { useDraft } from "../hooks/useDraft";
import { draw, forPaper, isNarrow, type Drawn } from "./charts";

export function Caption(props: { title: string; caption: string; children: ComponentChildren }) {
  return (
    <figcaption>
      <div>
        <h3>{props.title}</h3>
        <span class="buttons small">{props.children}</span>
      </div>
      {props.caption && <p class="hint">{props.caption}</p>}
    </figcaption>
  );
}

export function SaveCsv({ csv, title }: { csv: string; title: string }) {
  return (
    <button
      type="button"
      aria-label={`Download as CSV: ${title}`}
      onClick={() => save(new Blob([csv]), title, "csv")}
    >
      CSV
    </button>
  );
}

interface Props {
  figure: Schemas["FigureDocument"];
  theme: object;
  /** Its warnings are on the screen already. */
  warned?: boolean;
  /** What stands beneath the curve of one feature. */
  underCurve?: (feature: string) => ComponentChildren;
}

export function Figure({ figure, theme, warned, underCurve }: Props) {
  const [picks, change] = useDraft({} as Record<string, number>);
  const key = `pick ${figure.title} ${figure.choice}`;
  const position = Math.min(picks[key] ?? figure.first, figure.views.length - 1);
  const view = figure.views[position]!;
  const title = figure.views.length > 1 ? `${figure.title}: ${view.label}` : figure.title;
  const { holder, drawn, failed } = useChart(view.chart, theme);
  return (
    <figure>
      <Caption {...figure}>
        <button
          type="button"
          aria-label={`Download as SVG: ${title}`}
          disabled={!drawn}
          onClick={async () => save(new Blob([await drawn!.view.toSVG()]), title, "svg")}
        >
          SVG
        </button>
        {view.csv && <SaveCsv csv={view.csv} title={title} />}
      </Caption>
      {figure.views.length > 1 && (
        <SelectField
          label={figure.choice}
          value={String(position)}
          options={figure.views.map((one, k) => [String(k), one.label])}
          onChange={(chosen) => change({ [key]: Number(chosen) })}
        />
      )}
      {!warned && <Warnings title="Bear in mind" notices={view.warnings.map((message) => ({ message }))} />}
      {view.sentences.map((text) => (
        <p>{text}</p>
      ))}
      {failed && <p class="fault">This chart couldn’t be drawn. {failed}</p>}
      <div ref={holder} class="chart" role="img" aria-label={title} aria-busy={!drawn && !failed} />
      {figure.choice === "Feature" && underCurve?.(view.label)}
    </figure>
  );
}

/** It is drawn again when its holder's width calls for the other layout. */
function useChart(chart: object, theme: object) {
  const holder = useRef<HTMLDivElement>(null);
  const [state, setState] = useState<{ chart: object; drawn?: Drawn; failed?: string }>();
  const [layout, setLayout] = useState(0);
  useEffect(() => {
    const element = holder.current!;
    let wanted = true;
    let resizing: ResizeObserver | undefined;
    const drawing = draw(element, chart, theme, () => wanted).catch((error: Error) => {
      if (wanted) setState({ chart, failed: error.message });
    });
    void drawing.then((drawn) => {
      if (!drawn || !wanted) return;
      const narrow = isNarrow(element);
      // Paper is as wide as a desktop, and printing can't wait for a chart.
      if (narrow)
        void forPaper(chart, theme, () => wanted).then((copy) => wanted && copy && element.append(copy));
      resizing = new ResizeObserver(() => isNarrow(element) !== narrow && setLayout(layout + 1));
      resizing.observe(element);
      setState({ chart, drawn });
    });
    return () => {
      wanted = false;
      resizing?.disconnect();
      void drawing.then((drawn) => drawn?.finalize());
    };
  }, [chart, layout]);
  return { holder, ...(state?.chart === chart && state) };
}
