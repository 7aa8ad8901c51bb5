import type { ComponentChild, ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";

interface Props {
  title: string;
  /** What kind of thing it is, or a link to what it belongs to. */
  above?: ComponentChild;
  lead?: ComponentChild;
  actions?: ComponentChild;
  children?: ComponentChildren;
}

/** A screen's heading. It takes the focus, so that a screen reader says where one has arrived. */
export function Page({ title, above, lead, actions, children }: Props) {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    scrollTo(0, 0);
    heading.current?.focus({ preventScroll: true });
  }, []);
  useEffect(() => void (document.title = `${title} · plurisk`), [title]);
  return (
    <>
      <div class="page-head">
        <div>
          {above && <p class="above">{above}</p>}
          <h1 ref={heading} tabIndex={-1}>
            {title}
          </h1>
          {lead && <p class="lead">{lead}</p>}
        </div>
        {actions && <div class="buttons">{actions}</div>}
      </div>
      {children}
    </>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** Where to go from here: each an address, a title and a line about it. */
export function NextSteps({ steps }: { steps: ([string, string, string] | false)[] }) {
  if (!steps.some(Boolean)) return null;
  return (
    <nav class="next-steps" aria-label="Next steps">
      {steps.map(
        (step) =>
          step && (
            <a href={step[0]}>
              <strong>{step[1]}</strong> <span>{step[2]}</span>
            </a>
          ),
      )}
    </nav>
  );
}
