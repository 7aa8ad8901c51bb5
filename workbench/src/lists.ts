/** The names, with those `changed` put in or taken out. */
export const toggled = (names: string[], changed: string[], on: boolean) => [
  ...names.filter((name) => !changed.includes(name)),
  ...(on ? changed : []),
];
