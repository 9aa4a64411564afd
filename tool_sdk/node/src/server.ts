/** Serving tools: checking them, listening, registering in Consul and draining. */

import { setTimeout as sleep } from "node:timers/promises";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { HealthImplementation } from "grpc-health-check";
import { isDialable, isLoopback, isUnix, split } from "./addresses.js";
import { Consul } from "./consul.js";
import { SetupError } from "./errors.js";
import { DRAIN_SECONDS, MESSAGE_BYTES, TOOLS_PER_SERVER } from "./limits.js";
import { log } from "./log.js";
import { ToolService } from "./protocol.js";
import { Service } from "./service.js";
import { waitAtMost } from "./timeout.js";
import { Certificates, type Tls, tlsFromEnvironment } from "./tls.js";
import type { Tool } from "./tool.js";
import { Tracing } from "./tracing.js";

/** After leaving Consul, the server takes calls this much longer, until the routers have noticed. */
const LINGER_MS = 2000;
/** The last replies get this long to leave. A watch on the server's health would never end by itself. */
const SENDING_SECONDS = 2;
const HEALTH_NAMES = ["", "hermes.v1.ToolService"];
const SIGNALS = ["SIGTERM", "SIGINT"];

export interface ServerOptions {
  /** HOST:PORT, or unix:/PATH. */
  listen: string;
  /** Shared by all replicas of this server. Default: `tools`. */
  name?: string | undefined;
  /** The URL of a Consul agent to register with. */
  consul?: string | undefined;
  /** The HOST:PORT that others should dial, if it is not `listen`. */
  advertise?: string | undefined;
  /** The only secret that callers may present, or several joined by commas. Default: HERMES_TOOL_KEY. */
  key?: string | undefined;
  /** Default: from the HERMES_TLS variables. */
  tls?: Tls | undefined;
  /** Listen beyond loopback even though callers are not authenticated. */
  insecure?: boolean | undefined;
}

export interface ToolServer {
  /** With the real port in place of 0. */
  readonly address: string;
  /** Why some tools are left out. */
  readonly problems: readonly string[];
  /** Leaves Consul, refuses new calls, and lets those under way finish. */
  stop(): Promise<void>;
}

/** Serves tools inside a program that has other work. Rejects with a SetupError. */
export async function startServer(tools: readonly Tool[], options: ServerOptions): Promise<ToolServer> {
  const { listen, name = "tools", advertise } = options;
  const local = isUnix(listen); // The permissions of the socket's folder say who may call.
  const key = local ? "" : (options.key ?? process.env.HERMES_TOOL_KEY ?? "");
  const keys = key.split(",").flatMap((each) => each.trim() || []);
  checkOptions(name, options, keys.length > 0);
  const tls = local ? undefined : (options.tls ?? tlsFromEnvironment());
  const certificates = tls && new Certificates(tls);
  const consul = options.consul ? new Consul(options.consul) : undefined;
  const { valid, problems } = splitValid(tools);
  const tracing = await Tracing.start(name);
  const service = new Service(name, valid, problems, keys, tracing);

  const server = new Server({
    "grpc.max_receive_message_length": MESSAGE_BYTES,
    "grpc.max_send_message_length": MESSAGE_BYTES,
  });
  const health = new HealthImplementation(Object.fromEntries(HEALTH_NAMES.map((each) => [each, "SERVING"])));
  health.addToServer(server);
  server.addService(ToolService.service, service.handlers());
  const address = await bind(server, listen, certificates ?? ServerCredentials.createInsecure());
  const unwatch = certificates?.watch();
  const meta = { digest: service.digest, process_id: service.processId };
  const deregister = await consul?.register(name, advertise || address, meta);

  async function drain(): Promise<void> {
    if (deregister) await deregister().then(() => sleep(LINGER_MS));
    for (const each of HEALTH_NAMES) health.setStatus(each, "NOT_SERVING");
    const closed = new Promise((resolve) => server.tryShutdown(resolve));
    const finish = async () => {
      await service.idle();
      await waitAtMost(SENDING_SECONDS, closed);
      await service.idle(); // A call's request may still have been arriving.
    };
    await waitAtMost(DRAIN_SECONDS, finish());
    server.forceShutdown();
    unwatch?.();
    await tracing.flush();
  }
  let draining: Promise<void> | undefined;
  return { address, problems, stop: () => (draining ??= drain()) };
}

/** Serves as the process's whole job, until SIGTERM or Ctrl-C, then drains and exits. A second signal ends it at once. */
export async function serve(tools: readonly Tool[], options: ServerOptions): Promise<never> {
  const signalled = new Promise<void>((resolve) => {
    const stop = () => {
      for (const signal of SIGNALS) process.off(signal, stop);
      resolve();
    };
    for (const signal of SIGNALS) process.on(signal, stop);
  });
  const server = await startServer(tools, options).catch((error) => {
    if (!(error instanceof SetupError)) throw error;
    console.error(error.message);
    return process.exit(1);
  });
  const title = `tool server \`${options.name ?? "tools"}\``;
  log("info", `${title} is listening on ${server.address}`);
  for (const problem of server.problems) log("error", problem);
  await signalled;
  log("info", `${title} is draining`);
  await server.stop();
  return process.exit(0); // A tool's connection pool, or a call that never ends, would keep it alive.
}

function checkOptions(name: string, { listen, consul, advertise, insecure }: ServerOptions, hasKey: boolean): void {
  if (!/^[\w-]{1,63}$/.test(name)) {
    throw new SetupError(
      `${JSON.stringify(name)} cannot name a tool server: use up to 63 letters, digits, \`_\` and \`-\`.`,
    );
  }
  if (consul && !isDialable(advertise || listen)) {
    throw new SetupError(`Others cannot dial ${advertise || listen}. Say which HOST:PORT to advertise in Consul.`);
  }
  if (!(isUnix(listen) || isLoopback(listen) || hasKey || insecure)) {
    throw new SetupError(
      `Refusing to listen on ${listen}: anyone who can reach it could call it. ` +
        "Listen on 127.0.0.1, set HERMES_TOOL_KEY, or pass `insecure: true`.",
    );
  }
}

function splitValid(tools: readonly Tool[]): { valid: Tool[]; problems: string[] } {
  const byName = new Map<string, Tool>();
  const duplicates = new Set<string>();
  for (const tool of new Set(tools)) {
    if (byName.has(tool.name)) duplicates.add(tool.name);
    byName.set(tool.name, tool);
  }
  if (byName.size > TOOLS_PER_SERVER) {
    throw new SetupError(`${byName.size} tools are too many for one server; the limit is ${TOOLS_PER_SERVER}.`);
  }
  return {
    valid: [...byName.values()].filter((tool) => !duplicates.has(tool.name)),
    problems: [...duplicates].map((name) => `Duplicate tool name \`${name}\`. Rename one.`),
  };
}

function bind(server: Server, listen: string, credentials: ServerCredentials): Promise<string> {
  return new Promise((resolve, reject) => {
    server.bindAsync(listen, credentials, (error, port) => {
      if (error) reject(new SetupError(`Cannot listen on ${listen}: ${error.message}`));
      else resolve(isUnix(listen) || split(listen).port ? listen : listen.replace(/\d+$/, String(port)));
    });
  });
}
