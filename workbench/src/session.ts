/** The key. It is kept for this tab alone, and leaves it only in the Authorization header. */
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Schemas } from "./api/client";

const STORED_AS = "plurisk.key";
export const KEY_CHANGED = "plurisk:key";

export const storedKey = () => sessionStorage.getItem(STORED_AS);

export function storeKey(key: string | null): void {
  if (key === null) sessionStorage.removeItem(STORED_AS);
  else sessionStorage.setItem(STORED_AS, key);
  dispatchEvent(new Event(KEY_CHANGED));
}

/** From the link that `plurisk serve` prints. */
export function takeKeyFromAddress(): void {
  if (!location.hash.startsWith("#key=")) return;
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  history.replaceState(null, "", "#/");
  storeKey(key || null);
}

export const Session = createContext<Schemas["KeyInUse"]>(null!);
export const useSession = () => useContext(Session);
export const useMayWrite = () => useSession().role === "write";
