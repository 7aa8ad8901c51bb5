export type Options = Record<string, unknown>;

const isObject = (value: unknown): value is Options =>
  typeof value === "object" && value !== null && !Array.isArray(value);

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
