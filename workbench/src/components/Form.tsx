import type { ComponentChildren } from "preact";
import type { Schemas } from "../api/client";
import { useAction } from "../hooks/useAction";
import { go } from "../router";
import { ProblemNote, type Follow } from "./Notes";

interface Props {
  button: string;
  ready?: boolean;
  onSubmit: () => Promise<unknown>;
  follow?: Follow;
  danger?: boolean;
  /** Enter in a field then starts nothing, since there is more to read before the button. */
  long?: boolean;
  onCancel?: () => void;
  children?: ComponentChildren;
}

/** A form that shows its own refusal. */
export function Form({ button, ready = true, onSubmit, follow, danger, long, onCancel, children }: Props) {
  const action = useAction();
  return (
    <form
      autocomplete="off"
      onKeyDown={(event) =>
        long && event.key === "Enter" && event.target instanceof HTMLInputElement && event.preventDefault()
      }
      onSubmit={(event) => {
        event.preventDefault();
        if (ready) void action.run(onSubmit);
      }}
    >
      {children}
      <ProblemNote problem={action.problem} follow={follow} />
      <div class="buttons submit">
        <button class={danger ? "danger" : "primary"} disabled={!ready} aria-busy={action.busy}>
          {button}
        </button>
        {onCancel && (
          <button type="button" autofocus={danger} onClick={onCancel}>
            Cancel
          </button>
        )}
      </div>
    </form>
  );
}

export const watch = (job: Schemas["Job"]) => go(`#/jobs/${job.id}`);

export function Step({
  title,
  about,
  children,
}: {
  title: string;
  about?: string;
  children: ComponentChildren;
}) {
  return (
    <section class="card step">
      <h2>{title}</h2>
      {about && <p class="about">{about}</p>}
      {children}
    </section>
  );
}
