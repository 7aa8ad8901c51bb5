/** The key. It is kept for this tab alone, and leaves it only in the Authorization header. */
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Schemas } from "./api/client";

const STORED_AS = "plurisk.key";
const SESSIONS = "plurisk.sessions";
export const KEY_CHANGED = "plurisk:key";

export const storedKey = () => sessionStorage.getItem(STORED_AS);

export function storeKey(key: string | null): void {
  if (key === null) [STORED_AS, SESSIONS].forEach((name) => sessionStorage.removeItem(name));
  else sessionStorage.setItem(STORED_AS, key);
  dispatchEvent(new Event(KEY_CHANGED));
}

/** The sessions that a link or the provider gave, by workspace. One of them is the stored key. */
export const storedSessions = (): Record<string, string> =>
  JSON.parse(sessionStorage.getItem(SESSIONS) ?? "{}");

export function storeSessions(tokens: Record<string, string>): void {
  sessionStorage.setItem(SESSIONS, JSON.stringify(tokens));
  storeKey(Object.values(tokens)[0] ?? null);
}

export const Session = createContext<Schemas["KeyInUse"]>(null!);
export const useSession = () => useContext(Session);
export const useMayWrite = () => useSession().role === "write";
export const useMaySeeRows = () => useSession().rows;
