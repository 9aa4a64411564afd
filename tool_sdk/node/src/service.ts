/** The handlers of a tool server's RPCs: Describe, Invoke and Settle. */

import { createHash, randomBytes } from "node:crypto";
import { type handleUnaryCall, type ServerUnaryCall, status } from "@grpc/grpc-js";
import { Attempts } from "./attempts.js";
import { Invoker } from "./invoke.js";
import { parseObject } from "./json.js";
import { refusal } from "./keys.js";
import { excess } from "./limits.js";
import { failure, inDoubt } from "./outcomes.js";
import { withOutputSchemas } from "./output.js";
import type { JsonObject } from "./parameters.js";
import type { InvokeRequest, Outcome, Spec, ToolServiceHandlers } from "./protocol.js";
import { describeError, hiding } from "./redact.js";
import { masked, spellings, tokenReader } from "./tokens.js";
import { specOf, type Tool } from "./tool.js";
import type { Tracing } from "./tracing.js";

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export class Service {
  readonly processId = randomBytes(8).toString("hex");
  readonly digest: string;
  private readonly specs: Spec[];
  private readonly invokers: Map<string, Invoker>;
  private readonly attempts = new Attempts();
  private readonly underWay = new Set<Promise<unknown>>();

  constructor(
    private readonly name: string,
    tools: readonly Tool[],
    private readonly problems: string[],
    private readonly keys: readonly string[],
    private readonly tracing: Tracing,
  ) {
    this.specs = withOutputSchemas(tools, tools.map(specOf), problems);
    this.invokers = new Map(tools.map((tool) => [tool.name, new Invoker(tool)]));
    this.digest = createHash("sha256").update(JSON.stringify(this.specs)).digest("hex");
  }

  handlers(): ToolServiceHandlers {
    return {
      Describe: this.guarded(async ({ request }) => ({
        serverName: this.name,
        processId: this.processId,
        digest: this.digest,
        tools: request.knownDigest === this.digest ? [] : this.specs,
        problems: this.problems,
      })),
      Invoke: this.guarded((rpc) => this.invoke(rpc)),
      Settle: this.guarded(async ({ request }) =>
        request.processId === this.processId
          ? this.attempts.settle(request.attempt, request.waitSeconds)
          : { settlement: "SETTLEMENT_UNKNOWN" as const },
      ),
    };
  }

  /** Waits for every call, also those that have outlived their callers. */
  async idle(): Promise<void> {
    while (this.underWay.size) await Promise.all(this.underWay);
  }

  private guarded<Q, A>(handler: (rpc: ServerUnaryCall<Q, A>) => Promise<A>): handleUnaryCall<Q, A> {
    return (rpc, answer) => {
      const refused = refusal(this.keys, this.name, rpc.metadata);
      if (refused) return answer(refused);
      const answered = handler(rpc)
        .then((reply) => answer(null, reply))
        .catch((error) => answer({ code: status.INTERNAL, details: describeError(error) }))
        .finally(() => this.underWay.delete(answered));
      this.underWay.add(answered);
    };
  }

  private async invoke(rpc: ServerUnaryCall<InvokeRequest, Outcome>): Promise<Outcome> {
    const { request } = rpc;
    const server = `Tool server \`${this.name}\``;
    if (request.processId && request.processId !== this.processId) {
      if (request.attempt && rpc.metadata.get("x-envoy-attempt-count").some((count) => count !== "1")) {
        return inDoubt("A proxy sent the call again, after another process may have run it.");
      }
      return failure("UNAVAILABLE", `${server} has restarted. Nothing ran.`);
    }
    const earlier = request.attempt && this.attempts.refusal(request.attempt);
    if (earlier) return earlier;
    const turnBack = (...why: Parameters<typeof failure>) => this.attempts.turnBack(request.attempt, failure(...why));
    const invoker = this.invokers.get(request.tool);
    if (!invoker) return turnBack("NOT_FOUND", `${server} has no such tool.`);
    const tooLarge = excess(request.argumentsJson);
    if (tooLarge) return turnBack("INVALID_ARGUMENTS", `The arguments are too large: ${tooLarge}.`);
    let parsed: Parsed;
    try {
      const { contextJson, claimsJson } = request.context ?? {};
      parsed = { context: parseObject(contextJson || "{}"), claims: parseObject(claimsJson || "{}") };
    } catch (error) {
      return turnBack("INVALID_ARGUMENTS", `The run's context is ${(error as Error).message}.`);
    }
    if (invoker.overloaded) return turnBack("UNAVAILABLE", `${server} is overloaded. Nothing ran.`);
    const work = () => this.tracing.span(request, rpc.metadata, () => run(invoker, rpc, parsed));
    return request.attempt && invoker.hasEffect ? this.attempts.begin(request.attempt, work) : work();
  }
}

type Parsed = { context: JsonObject; claims: JsonObject };

async function run(invoker: Invoker, rpc: ServerUnaryCall<InvokeRequest, Outcome>, parsed: Parsed) {
  const { user = "", roles = [], runId = "", agent = "", callKey = "" } = rpc.request.context ?? {};
  const { ticket, argumentsJson, view, concealed } = rpc.request;
  const declared = rpc.request.tokens.filter(({ connection }) => invoker.connections.includes(connection));
  const tokens = new Map(declared.map(({ connection, token }) => [connection, token]));
  const missing = invoker.connections.find((name) => !tokens.has(name));
  if (missing) {
    const error = `The call came without the token of connection \`${missing}\`. Nothing ran.`;
    return { ...failure("ERROR", error), declined: true };
  }
  const end = Number(rpc.getDeadline());
  const deadline = Number.isFinite(end) ? new Date(end) : undefined;
  const stop = new AbortController();
  const expire = () => stop.abort(new DOMException("The call's deadline has passed.", "TimeoutError"));
  const cancel = () => stop.abort(new DOMException("The caller has gone.", "AbortError"));
  const timer = deadline && setTimeout(expire, Math.min(end - Date.now(), LONGEST_TIMER_MS));
  // A call with an effect finishes even if its caller vanishes: stopping halfway is the worst outcome.
  if (!invoker.hasEffect) rpc.once("cancelled", cancel);
  try {
    const facts = { user, roles, runId, agent, callKey, ticket, ...parsed, deadline, signal: stop.signal };
    const call = () => invoker.invoke(argumentsJson, { ...facts, token: tokenReader(tokens) }, view, concealed);
    const secrets = spellings(tokens);
    return await (secrets.length ? hiding(secrets, async () => masked(await call(), secrets)) : call());
  } finally {
    clearTimeout(timer);
    rpc.off("cancelled", cancel);
  }
}
