import type { ComponentChild } from "preact";
import type { Load } from "../hooks/useLoad";
import { ProblemNote } from "./Notes";

export const Waiting = ({ children = "Loading…" }: { children?: string }) => (
  <p class="waiting" role="status">
    {children}
  </p>
);

/** The loading and error states of whatever is fetched. */
export function Loaded<T>(props: { of: Load<T>; waiting?: string; children: (value: T) => ComponentChild }) {
  const { value, problem, reload } = props.of;
  if (problem) {
    return (
      <ProblemNote problem={problem}>
        {![404, 422].includes(problem.status) && (
          <button type="button" onClick={reload}>
            Try again
          </button>
        )}
      </ProblemNote>
    );
  }
  return value === undefined ? <Waiting>{props.waiting}</Waiting> : <>{props.children(value)}</>;
}
