/** The names, with those `changed` put in or taken out. */
export const toggled = (names: string[], changed: string[], on: boolean) => [
  ...names.filter((name) => !changed.includes(name)),
  ...(on ? changed : []),
];

/** With the entry at `k` replaced, or without it. */
export const withEntry = <T>(list: T[], k: number, entry?: T) => [
  ...list.slice(0, k),
  ...(entry === undefined ? [] : [entry]),
  ...list.slice(k + 1),
];

/** What the API takes as one code or as several. */
export const codesOf = (given: unknown) => [given ?? []].flat().map(String);
