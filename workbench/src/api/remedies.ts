export type Options = Record<string, unknown>;

const isObject = (value: unknown): value is Options =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** The change that a remedy makes to a form's state. What it removes becomes as in the `blank` form. */
export function remedied<T extends object>(draft: T, blank: T, patch: Options): T {
  return {
    ...Object.fromEntries(Object.keys(draft).map((key) => [key, undefined])),
    ...blank,
    ...patched(draft, patch),
  };
}

/** A remedy's options, merged into what was sent (RFC 7396). */
export function patched<T extends object>(sent: T, patch: Options): T {
  const merged = new Map<string, unknown>(Object.entries(sent));
  for (const [key, value] of Object.entries(patch)) {
    const before = merged.get(key);
    if (value === null) merged.delete(key);
    else merged.set(key, isObject(value) ? patched(isObject(before) ? before : {}, value) : value);
  }
  return Object.fromEntries(merged) as T;
}
