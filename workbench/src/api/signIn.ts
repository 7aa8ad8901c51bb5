/** Signing in by a link that works once, or through the hospital's provider by the code flow with PKCE. */
import { storedSessions, storeKey, storeSessions } from "../session";
import { BASE, localProblem, refusal, Refused, UNREACHABLE } from "./client";

const DEPARTURE = "plurisk.departure";
const redirect_uri = `${BASE}/`;

async function ask<T>(path: string, body?: object): Promise<T> {
  const sent = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`${BASE}/sign-in${path}`, sent).catch(() => {
    throw new Refused(UNREACHABLE);
  });
  const answer = await response.json().catch(() => undefined);
  // A used link must not sign out a tab that is signed in.
  if (!response.ok) throw refusal(response.status === 401 ? 0 : response.status, answer);
  return answer;
}

const open = async (path: string, body: object) =>
  storeSessions((await ask<{ tokens: Record<string, string> }>(path, body)).tokens);

export const hasProvider = async () => (await ask<{ provider: boolean }>("")).provider;

export async function goToProvider(): Promise<void> {
  const { url, ...secrets } = await ask<{ url: string }>("/departure", { redirect_uri });
  sessionStorage.setItem(DEPARTURE, JSON.stringify({ ...secrets, hash: location.hash }));
  location.assign(url);
}

/** Uses up whatever in the address signs in. Undefined if there is nothing. */
export function signInFromAddress(): Promise<void> | undefined {
  const [fragment, query] = [location.hash.slice(1), location.search].map((one) => new URLSearchParams(one));
  if (fragment!.has("link") || fragment!.has("key")) {
    location.replace("#/");
    return open("/link", { link: fragment!.get("link") ?? "" });
  }
  return query!.has("state") ? comeBack(query!) : undefined;
}

async function comeBack(query: URLSearchParams): Promise<void> {
  const { state, verifier, hash } = JSON.parse(sessionStorage.getItem(DEPARTURE) ?? "{}");
  sessionStorage.removeItem(DEPARTURE);
  history.replaceState(null, "", redirect_uri + (hash ?? ""));
  const code = query.get("code");
  if (state !== query.get("state") || !code) {
    const why = code ? "This tab didn’t start that sign-in." : "The provider didn’t let you in.";
    throw new Refused(localProblem("You are not signed in", `${why} Try again.`));
  }
  await open("/return", { redirect_uri, code, verifier });
}

export function signOut(): void {
  const tokens = Object.values(storedSessions());
  if (tokens.length) ask("/end", { tokens }).catch(console.error);
  storeKey(null);
}
