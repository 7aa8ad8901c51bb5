/** What the service says of a study before it starts. */
import type { Schemas } from "../api/client";
import { ProblemNote, Warnings, type Follow } from "../components/Notes";
import { counted, percent, whole } from "../format";

const LEAKS = ["possible_leak", "follow_up_as_feature"];
const LEFT_OUT = ["identifier", "unusable_column", "constant_column"];

type Check = Schemas["StudyCheck"];

const among = (check: Check | undefined, codes: string[]) =>
  check?.cohort?.warnings.filter((notice) => codes.includes(notice.code)) ?? [];

export const leakingColumns = (check?: Check) =>
  check?.refusal?.doubts?.filter(({ code }) => LEAKS.includes(code)).flatMap((one) => one.columns ?? []) ??
  [];

export function StudyCheck({ check, follow }: { check: Check; follow: Follow }) {
  const doubts = check.refusal?.doubts ?? [];
  if (doubts.length) return <Warnings title="To be decided first" notices={doubts} follow={follow} />;
  if (!check.cohort) return <ProblemNote problem={check.refusal} follow={follow} />;
  const { predicts, question, rows_used, events, exclusions, screened, warnings } = check.cohort;
  return (
    <>
      <p class="summary" role="status">
        It will predict <strong>the {predicts}</strong> from{" "}
        {counted(question.features?.length ?? 0, "feature")}, in {counted(rows_used, "row")}
        {events !== null && `, ${whole(events)} of them with the event`}.
        {Boolean(exclusions.held_out) && ` ${whole(exclusions.held_out!)} more are held out, to test it on.`}
        {question.weights && ` The rows are weighted by “${question.weights}”.`}
        {question.prevalence && ` The population’s prevalence is taken as ${percent(question.prevalence)}.`}
      </p>
      <Warnings
        title="Worth knowing first"
        notices={warnings.filter(({ code }) => !LEFT_OUT.includes(code))}
        follow={follow}
      />
      <Warnings title="Left out" tone="plain" notices={among(check, LEFT_OUT)} follow={follow} />
      {!among(check, ["taken_as_known"]).length && (
        <p class="hint">
          {screened
            ? "No single column was found to give the outcome away. Only you can tell whether each is known in time."
            : "This cohort is too large to look for leaks beforehand. The study itself will look."}
        </p>
      )}
    </>
  );
}
