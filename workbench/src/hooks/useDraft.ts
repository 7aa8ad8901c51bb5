import { useState } from "preact/hooks";

/** A form's state, kept with its entry in the history, so that it survives a reload and the back button.
 *
 * The browser may write that to disk, so it is never for a patient's values.
 */
export function useDraft<T extends object>(initial: T): [T, (change: Partial<T>) => void] {
  const [draft, setDraft] = useState<T>(() => ({ ...initial, ...history.state }));
  const change = (changed: Partial<T>) =>
    setDraft((before) => {
      const next = { ...before, ...changed };
      try {
        // A screen may have several drafts, so only what changed is written.
        history.replaceState({ ...history.state, ...changed }, "");
      } catch {
        // Safari limits how often. Typing must go on.
      }
      return next;
    });
  return [draft, change];
}
