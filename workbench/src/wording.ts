/** The service writes for those who send requests. Here its messages get the words of the screen. */
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { COLUMN_OPTIONS, COLUMN_TYPES, FILE_OPTIONS } from "./cohort/readingOptions";

/** By column, what the screen calls it. */
export const Titles = createContext(new Map<string, string>());

const labelled = Object.entries({ ...FILE_OPTIONS, ...COLUMN_OPTIONS }).filter(([name]) =>
  name.includes("_"),
);
const FIELDS = new Map(
  Object.entries({
    ...Object.fromEntries(labelled.map(([name, { label }]) => [name, `“${label}”`])),
    read_as: "“How the file was read”",
    as_written: "“Its doubtful cells are right”",
    as_sent: "what is taken as it was sent",
    "list in known_at_prediction": "say",
    known_at_prediction: "what is known in time",
    patient_id: "the column that identifies the patient",
    stay_id: "the column that identifies the stay",
    fold_by: "the column of sites",
    first_visit: "the first visit",
    validation_where: "“Hold some out”",
    validation_dataset_id: "a second cohort",
    compare_with: "the comparison",
    delay_days: "“The outcome is known after”",
    "any in variables": "any in “Only these”",
    least_share: "the share of patients who must have it",
    hours_since: "“Hours since the last”",
    baseline_survival: "“Baseline survival”",
    time_to_event: "time-to-event",
    changes_at: "“Times of change”",
    "outcome.changes_at": "“Times of change”",
    "outcome.type": "kind of outcome",
    "outcome.positive": "the event’s codes",
    "outcome.negative": "the other codes",
    "outcome.censored": "the codes for no event so far",
    "outcome.competing": "the codes for another event",
    "outcome.start": "“The date on which follow-up began”",
    "outcome.entry": "“Late entry”",
    "outcome.landmark": "“Visits”",
    "outcome.horizons": "“Also within”",
    "index.time": "“The time to count from”",
  }),
);
const TYPES = new Map(COLUMN_TYPES.map(([name, label]) => [name, label]));

const QUOTED = /(?<![\p{L}\p{N}])'.*?'(?![\p{L}\p{N}])|“.*?”|".*?"/gu;
const FIELD = new RegExp(`\\b(${[...FIELDS.keys()].join("|").replaceAll(".", "\\.")})\\b(?:=(\\w+))?`, "g");
const TYPED = /\b(l)ist (?:it|the column) in (numeric|categorical|date|text|split)(?: or \w+)?/gi;
const AS_MISSING = /\b((?:give it|no result) in) missing\b/g;
const ADVISES = /\b(give|list|name|say|use|add|upload|exclude)\b/i;

/** With `remedies`, buttons give the advice, so sentences that give it in the API's terms are dropped. */
export function worded(message: string, titles = new Map<string, string>(), remedies = false): string {
  // What is quoted is the user's own, so it is set aside.
  const quoted: string[] = [];
  const sentences = message
    .replaceAll("\0", "")
    .replace(QUOTED, (text) => `\0${quoted.push(text) - 1}\0`)
    .split(/(?<=\.) (?=[A-Z\0])/);
  return sentences
    .flatMap((sentence, k) => {
      const plain = inScreenWords(sentence);
      return remedies && k > 0 && plain !== sentence && ADVISES.test(sentence) ? [] : [plain];
    })
    .join(" ")
    .replace(/\0(\d+)\0/g, (_, k) => {
      const title = titles.get(quoted[k]!.slice(1, -1));
      return title ? `“${title}”` : quoted[k]!;
    });
}

function inScreenWords(sentence: string): string {
  const chosen = (name: string, value: string) =>
    FILE_OPTIONS[name]?.choices?.find(([own]) => own === value)?.[1].toLowerCase() ?? value;
  return sentence
    .replace(FIELD, (_, name, value) => FIELDS.get(name) + (value ? ` (${chosen(name, value)})` : ""))
    .replace(TYPED, (_, first, type) => `${first === "L" ? "S" : "s"}et its type to “${TYPES.get(type)}”`)
    .replace(/^The row has no value/, "This patient has no value")
    .replace(AS_MISSING, `$1 “${FILE_OPTIONS.missing!.label}”`);
}

export function useWording() {
  const titles = useContext(Titles);
  return (message: string, remedies = false) => worded(message, titles, remedies);
}
