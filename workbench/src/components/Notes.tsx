/** Refusals and warnings, each with its remedies as buttons. */
import type { ComponentChild, ComponentChildren } from "preact";
import type { Problem, Schemas } from "../api/client";
import { useWording } from "../wording";

export type Remedy = Schemas["Remedy"];
/** The button for a remedy, or nothing if it can't be followed from here. */
export type Follow = (remedy: Remedy) => ComponentChild;

const ADVICE: Record<number, string> = {
  404: "It may have been deleted, or belong to another workspace.",
  429: "Wait for a job to end, or cancel one.",
  500: "This is no fault of yours. If it happens again, tell whoever runs plurisk.",
};

function Advice(props: { message: string; remedies?: Remedy[]; follow?: Follow }) {
  const { message, remedies = [], follow } = props;
  const word = useWording();
  const buttons = remedies.map((one) => follow?.({ ...one, label: word(one.label) })).filter(Boolean);
  return (
    <>
      <p>{word(message, buttons.length > 0)}</p>
      <div class="buttons">{buttons}</div>
    </>
  );
}

export function ProblemNote(props: {
  problem?: Problem | null;
  follow?: Follow;
  children?: ComponentChildren;
}) {
  const { problem } = props;
  if (!problem) return null;
  return (
    <div class="note problem" role="alert">
      <strong>{problem.title}</strong>
      <Advice
        message={`${problem.detail} ${ADVICE[problem.status] ?? ""}`}
        remedies={problem.remedies}
        follow={props.follow}
      />
      {props.children}
    </div>
  );
}

interface WarningsProps {
  title: string;
  notices: Pick<Schemas["Notice"], "message" | "remedies">[];
  follow?: Follow;
  tone?: "warning" | "plain";
}

export function Warnings({ title, notices, follow, tone = "warning" }: WarningsProps) {
  if (!notices.length) return null;
  return (
    <div class={`note ${tone}`}>
      <strong>{title}</strong>
      <ul>
        {notices.map((notice) => (
          <li key={notice.message}>
            <Advice {...notice} follow={follow} />
          </li>
        ))}
      </ul>
    </div>
  );
}
