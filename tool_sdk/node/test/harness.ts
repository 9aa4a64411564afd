import type { TestContext } from "node:test";
import { credentials, Metadata } from "@grpc/grpc-js";
import type { DescribeResponse__Output } from "../src/generated/hermes/v1/DescribeResponse.js";
import type { InvokeRequest } from "../src/generated/hermes/v1/InvokeRequest.js";
import type { Outcome__Output } from "../src/generated/hermes/v1/Outcome.js";
import type { SettleResponse__Output } from "../src/generated/hermes/v1/SettleResponse.js";
import { type ServerOptions, startServer, type Tool } from "../src/index.js";
import { MESSAGE_BYTES } from "../src/limits.js";
import { ToolService } from "../src/protocol.js";

/** A server on loopback and a client of it, both of which end with the test. */
export async function serving(t: TestContext, tools: Tool[], options: Partial<ServerOptions> = {}) {
  const server = await startServer(tools, { listen: "127.0.0.1:0", ...options });
  const client = new ToolService(server.address, credentials.createInsecure(), {
    "grpc.max_receive_message_length": MESSAGE_BYTES,
    "grpc.enable_http_proxy": 0,
  });
  t.after(() => {
    client.close();
    return server.stop();
  });
  const ask = <A>(method: "Describe" | "Invoke" | "Settle", request: object, headers = {}, ms = 30_000) =>
    new Promise<A>((resolve, reject) => {
      const answer = (error: unknown, reply: unknown) => (error ? reject(error) : resolve(reply as A));
      client[method as "Describe"](request, Metadata.fromHttp2Headers(headers), { deadline: Date.now() + ms }, answer);
    });
  const describe = (request = {}, headers = {}) => ask<DescribeResponse__Output>("Describe", request, headers);
  return {
    server,
    describe,
    invoke: (tool: string, request: InvokeRequest = {}, ms?: number, headers = {}) =>
      ask<Outcome__Output>("Invoke", { tool, argumentsJson: "{}", ...request }, headers, ms),
    settle: async (attempt: string, more = {}) =>
      ask<SettleResponse__Output>("Settle", { attempt, processId: (await describe()).processId, ...more }),
  };
}

export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
