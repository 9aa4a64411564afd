/** What an error, and those behind it, say about whether a request reached its system. */

import { status } from "@grpc/grpc-js";

const BEFORE_SENDING = /\b(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)\b/;
const AFTER_SENDING =
  /Time_?d?out|Abort|DeadlineExceeded|Connection_?(Error|Closed|Lost|Reset)|Disconnect|NetworkError|ECONNRESET|EPIPE|E(HOST|NET)UNREACH|UND_ERR_(SOCKET|CLOSED|RES_CONTENT)|PREMATURE_CLOSE|ERR_HTTP2_(STREAM|SESSION)|\bHPE_/i;
// Database drivers throw a plain Error.
const DRIVER_MESSAGES =
  /socket hang up|timed out|(read|query) timeout|lost connection|gone away|closed the connection|connection (is |was )?(closed|lost|terminated)/i;
const MAX_CAUSES = 100;
// fetch's Response, axios, ky, got, and the clients of Stripe and AWS keep an HTTP status in these places.
const STATUS_PATHS = ["status", "statusCode", "response.status", "response.statusCode", "$metadata.httpStatusCode"];
const METHOD_PATHS = ["request.method", "config.method", "options.method"];
const DEFINITE_FAILURES = [500, 501, 505, 506, 507, 508, 510, 511];

type Link = Partial<Record<"name" | "code" | "message" | "cause" | "errors" | "metadata", unknown>>;

/** The network fault behind an error: `doubt` if a request may have been acted on, `refused` if nothing connected. */
export function networkFault(error: unknown): "doubt" | "refused" | undefined {
  const verdicts = new Set(roots(error, [], new Set()).map(classify));
  return (["doubt", "refused"] as const).find((verdict) => verdicts.has(verdict));
}

/** The chains from the error to each of its root causes. */
function roots(error: unknown, chain: Link[], seen: Set<unknown>): Link[][] {
  if (typeof error !== "object" || error === null || seen.has(error) || seen.size >= MAX_CAUSES) return [chain];
  seen.add(error);
  const link: Link = error;
  const behind = [...(Array.isArray(link.errors) ? link.errors : []), ...(link.cause ? [link.cause] : [])];
  return behind.length ? behind.flatMap((next) => roots(next, [...chain, link], seen)) : [[...chain, link]];
}

function valuesAt(link: Link, paths: string[]): unknown[] {
  const step = (found: unknown, name: string) => (found as Record<string, unknown> | undefined)?.[name];
  return paths.map((path) => path.split(".").reduce(step, link));
}

/** Whether the error's HTTP response leaves a write in doubt. Many services answer a finished one with a redirect. */
function answerLeavesDoubt(link: Link): boolean {
  const code = valuesAt(link, STATUS_PATHS).find((value) => typeof value === "number") ?? 0;
  if (code < 301 || code > 303) return statusLeavesDoubt(code);
  return !valuesAt(link, METHOD_PATHS).some((method) => /^(GET|HEAD)$/i.test(String(method)));
}

/**
 * Whether a proxy may give this HTTP status in place of an answer that it lost, or stopped waiting for. Statuses that
 * no standard defines, such as 499 and 52x, mean what each proxy likes. The standard's 5xx, other than 502, 503 and
 * 504, report that the request itself has failed.
 */
function statusLeavesDoubt(code: number): boolean {
  return code === 408 || code === 499 || (code >= 500 && code <= 599 && !DEFINITE_FAILURES.includes(code));
}

function classify(chain: Link[]): "doubt" | "refused" | undefined {
  if (chain.some((link) => link.name === "OutcomeUnknown" || answerLeavesDoubt(link))) return "doubt";
  // The deepest link that says anything counts: a library wraps a refusal in its own ConnectionError.
  for (const link of chain.toReversed()) {
    const names = [link.name, link.code, link.constructor?.name].filter((name) => typeof name === "string").join(" ");
    if (BEFORE_SENDING.test(names)) return "refused";
    const grpc = link.metadata && (link.code === status.DEADLINE_EXCEEDED || link.code === status.UNAVAILABLE);
    if (grpc || AFTER_SENDING.test(names)) return "doubt";
    if (typeof link.message === "string" && DRIVER_MESSAGES.test(link.message)) return "doubt";
  }
  return undefined;
}
