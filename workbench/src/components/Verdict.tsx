import type { Schemas } from "../api/client";

export type Verdict = Schemas["Study"]["verdict"];

export const VERDICTS = {
  supported: { tone: "good", short: "Supported", long: "Verdict: supported" },
  too_few_patients: {
    tone: "doubt",
    short: "Signal only",
    long: "Verdict: a signal, but not to be trusted for single patients",
  },
  not_validated: {
    tone: "bad",
    short: "Not validated",
    long: "Verdict: not validated. It fails on the second cohort",
  },
  no_signal: { tone: "bad", short: "No signal", long: "Verdict: no signal" },
} satisfies Record<Verdict, object>;

export function VerdictChip({ verdict }: { verdict: Verdict }) {
  return <span class={`chip ${VERDICTS[verdict].tone}`}>{VERDICTS[verdict].short}</span>;
}
