import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Problem, Schemas } from "../api/client";
import { patched, type Options } from "../api/remedies";
import { useAction } from "../hooks/useAction";
import { go } from "../router";
import { Refusal } from "./Fields";
import { ProblemNote, type Follow } from "./Notes";

interface Props {
  button: string;
  ready?: boolean;
  /** `amended` merges into a request the remedies that were followed since the form last changed. */
  onSubmit: (amended: <T extends object>(request: T) => T) => Promise<unknown>;
  /** Whether `onSubmit` does so. Otherwise remedies are as `follow` offers them. */
  amends?: boolean;
  follow?: Follow;
  /** What a dry run said. Its faults show at their fields, as those of a refused request do. */
  refusal?: Problem | null;
  danger?: boolean;
  /** Enter in a field then starts nothing, since there is more to read before the button. */
  long?: boolean;
  /** The words on the button for `onCancel`. */
  cancel?: string;
  onCancel?: () => void;
  children?: ComponentChildren;
}

/** A form that shows its own refusal. */
export function Form(props: Props) {
  const { button, ready = true, onSubmit, danger, long, onCancel, children } = props;
  const action = useAction();
  const followed = useRef<Options[]>([]);
  const [changed, setChanged] = useState(false);
  function submit() {
    setChanged(false);
    return action.run(() => onSubmit((request) => followed.current.reduce(patched, request)));
  }
  const again = resending((options) => {
    followed.current.push(options);
    void submit();
  });
  const follow = props.amends ? again : props.follow;
  return (
    <form
      autocomplete="off"
      onInput={() => ((followed.current = []), setChanged(true))}
      onKeyDown={(event) =>
        long && event.key === "Enter" && event.target instanceof HTMLInputElement && event.preventDefault()
      }
      onSubmit={(event) => {
        event.preventDefault();
        if (ready) void submit();
      }}
    >
      <Refusal.Provider value={(!changed && action.problem) || props.refusal}>{children}</Refusal.Provider>
      <ProblemNote problem={action.problem} follow={follow} />
      <div class="buttons submit">
        <button class={danger ? "danger" : "primary"} disabled={!ready} aria-busy={action.busy}>
          {button}
        </button>
        {onCancel && (
          <button type="button" autofocus={danger} onClick={onCancel}>
            {props.cancel ?? "Cancel"}
          </button>
        )}
      </div>
    </form>
  );
}

/** A button for each remedy that changes the question. */
export const resending =
  (send: (options: Options) => void): Follow =>
  (remedy) =>
    remedy.request === "question" && (
      <button type="button" onClick={() => send(remedy.options)}>
        {remedy.label}
      </button>
    );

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
