import type { Schemas } from "../api/client";

export type Verdict = Schemas["Study"]["verdict"];

export const VERDICTS = {
  supported: { tone: "good", short: "Supported", long: "These data support predictions for single patients" },
  too_few_patients: {
    tone: "doubt",
    short: "Signal only",
    long: "There is a signal, but predictions for single patients can’t be trusted",
  },
  no_signal: { tone: "bad", short: "No signal", long: "No model was shown to beat the average" },
} satisfies Record<Verdict, object>;

export function VerdictChip({ verdict }: { verdict: Verdict }) {
  return <span class={`chip ${VERDICTS[verdict].tone}`}>{VERDICTS[verdict].short}</span>;
}
