/** What the screens call each option of an upload. */
import type { Option } from "../components/Fields";

interface ReadingOption {
  label: string;
  hint?: string;
  /** Without these, it is typed. */
  choices?: Option<string>[];
  list?: boolean;
}

const FORMATS = ["csv", "tsv", "xlsx", "xls", "parquet", "json", "jsonl", "spss", "stata", "sas"];

export const FILE_OPTIONS: Record<string, ReadingOption> = {
  encoding: { label: "Encoding", hint: "Such as utf-8, cp1250 or shift_jis" },
  missing: { label: "Cells that mean missing", hint: "In any column, such as -1; not done", list: true },
  not_missing: { label: "Cells that don’t mean missing", hint: "Such as NA; none", list: true },
  detection_limits: {
    label: "Results such as <0.01",
    choices: [
      ["limit", "Are the limit itself"],
      ["half", "Are half the limit"],
      ["missing", "Are missing"],
    ],
  },
  decimal: {
    label: "Decimal mark",
    choices: [
      [".", "Point"],
      [",", "Comma"],
    ],
  },
  date_order: {
    label: "Order of dates",
    choices: [
      ["day_first", "Day first"],
      ["month_first", "Month first"],
    ],
  },
  latest_year: { label: "The last year that two digits may mean" },
  header_row: { label: "The row of column names", hint: "0 if there is none" },
  last_row: { label: "The last row of data" },
  skip_rows: { label: "Rows to leave out", hint: "Such as 2; 15", list: true },
  sheet: { label: "Sheet", hint: "Its name, or its position from 1" },
  delimiter: { label: "The character between cells", hint: "For a tab, write tab" },
  ragged_rows: {
    label: "Rows of the wrong length",
    choices: [
      ["pad", "End with missing cells"],
      ["skip", "Are left out"],
    ],
  },
  duplicate_headers: { label: "Columns of the same name", choices: [["number", "Are numbered"]] },
  bad_bytes: { label: "Bytes outside the encoding", choices: [["replace", "Are replaced"]] },
  value_labels: {
    label: "SPSS and Stata codes",
    choices: [
      ["true", "Become their labels"],
      ["false", "Stay codes"],
    ],
  },
  format: { label: "Format", choices: FORMATS.map((name) => [name, name.toUpperCase()]) },
};

/** Their entries are `column:value`. */
export const COLUMN_OPTIONS: Record<string, ReadingOption> = {
  missing_in: { label: "Its codes for missing", hint: "Numbers or ranges, such as 999; -9..-1", list: true },
  unit: { label: "Its unit", hint: "Cells in another unit are converted to it" },
  levels: { label: "Its levels in order", hint: "Such as none,mild,severe" },
};

export const COLUMN_TYPES: Option<string>[] = [
  ["numeric", "Number"],
  ["categorical", "Category"],
  ["date", "Date"],
  ["text", "Text"],
  ["split", "Several columns"],
];
