import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Schemas } from "../api/client";
import { SelectField } from "../components/Fields";
import { Warnings } from "../components/Notes";
import { save } from "../download";
import { draw, isNarrow, type Drawn } from "./charts";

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
    <button aria-label={`Download as CSV: ${title}`} onClick={() => save(new Blob([csv]), title, "csv")}>
      CSV
    </button>
  );
}

interface Props {
  figure: Schemas["FigureDocument"];
  theme: object;
  /** Its warnings are on the screen already. */
  warned?: boolean;
}

export function Figure({ figure, theme, warned }: Props) {
  const [position, setPosition] = useState(figure.first);
  const view = figure.views[position]!;
  const title = figure.views.length > 1 ? `${figure.title}: ${view.label}` : figure.title;
  const { holder, drawn, failed } = useChart(view.chart, theme);
  return (
    <figure>
      <Caption {...figure}>
        <button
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
          onChange={(chosen) => setPosition(Number(chosen))}
        />
      )}
      {!warned && <Warnings title="Bear in mind" notices={view.warnings.map((message) => ({ message }))} />}
      {view.sentences.map((text) => (
        <p>{text}</p>
      ))}
      {failed && <p class="fault">This chart couldn’t be drawn. {failed}</p>}
      <div ref={holder} class="chart" role="img" aria-label={title} aria-busy={!drawn && !failed} />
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
