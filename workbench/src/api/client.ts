/** The public API, typed from its OpenAPI document. */
import createClient from "openapi-fetch";
import { storedKey, storeKey } from "../session";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];
export type Problem = Schemas["Problem"];

export class Refused extends Error {
  constructor(readonly problem: Problem) {
    super(problem.detail);
  }
}

/** A problem that no answer of the service describes. */
export const localProblem = (title: string, detail: string, status = 0): Problem => ({
  type: "about:blank",
  title,
  status,
  detail,
  errors: [],
});

export const UNREACHABLE = localProblem(
  "The service can’t be reached",
  "Check your connection, and that plurisk is still running.",
);

export const problemOf = (error: unknown): Problem =>
  error instanceof Refused ? error.problem : localProblem("Something went wrong", String(error));

/** A proxy in front of the service may answer with a page of its own. */
export function refusal(status: number, body: unknown): Refused {
  if (status === 401 && storedKey()) storeKey(null);
  if (typeof body === "object" && body && "detail" in body) return new Refused(body as Problem);
  return new Refused(
    localProblem("The request didn’t get through", `The answer had status ${status}.`, status),
  );
}

export const BASE = new URL(".", location.href).href.slice(0, -1);
export const authorization = (key = storedKey()) => `Bearer ${key}`;

export const api = createClient<paths>({ baseUrl: BASE });
api.use({
  onRequest({ request }) {
    if (!request.headers.has("Authorization")) request.headers.set("Authorization", authorization());
  },
  onError: () => new Refused(UNREACHABLE),
});

/** The body of a successful answer. Anything else is thrown. */
export async function answer<T>(
  call: Promise<{ data?: T; error?: unknown; response: Response }>,
): Promise<T> {
  const { data, error, response } = await call;
  if (!response.ok) throw refusal(response.status, error);
  return data as T;
}

export const at = (id: string) => ({ params: { path: { id } } });

export async function everyPage<T>(
  page: (query: { limit: number; cursor?: string }) => Promise<{ items: T[]; next_cursor: string | null }>,
): Promise<T[]> {
  const items: T[] = [];
  let cursor: string | undefined;
  do {
    const next = await page({ limit: 1000, cursor });
    items.push(...next.items);
    cursor = next.next_cursor ?? undefined;
  } while (cursor);
  return items;
}
