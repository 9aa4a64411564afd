/** How a tool server appears in Consul: a service of its own name, with the tag `hermes-tools` and a TTL check. */

import http from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { split } from "./addresses.js";
import { SetupError } from "./errors.js";
import { log } from "./log.js";
import { describeError } from "./redact.js";
import { readPem } from "./tls.js";

const HEARTBEAT_MS = 2000;
const REQUEST_MS = 3000;

/** A client of a Consul agent, with the ACL token and TLS files from Consul's own variables. */
export class Consul {
  private readonly origin: string;
  private readonly options: https.RequestOptions;

  constructor(url: string) {
    if (!/^https?:\/\//.test(url) || !URL.canParse(url)) {
      throw new SetupError("Consul's address must be a URL, such as http://127.0.0.1:8500.");
    }
    const token = (process.env.CONSUL_HTTP_TOKEN ?? "").trim();
    if (!/^[!-~]*$/.test(token)) throw new SetupError("CONSUL_HTTP_TOKEN must be ASCII text with no spaces.");
    const [ca, cert, key] = ["CACERT", "CLIENT_CERT", "CLIENT_KEY"]
      .map((name) => process.env[`CONSUL_${name}`])
      .map((path) => (path ? readPem(path) : undefined));
    this.origin = new URL(url).origin;
    this.options = { method: "PUT", headers: token ? { "X-Consul-Token": token } : {}, ca, cert, key };
  }

  /** Keeps one instance registered, also when Consul is away at first or forgets it. Returns what deregisters it. */
  async register(name: string, address: string, meta: Record<string, string>): Promise<() => Promise<void>> {
    const { host, port } = split(address);
    const id = `${name}-${host.replaceAll(":", "-")}-${port}`;
    const check = { CheckID: id, TTL: "10s", Status: "passing", DeregisterCriticalServiceAfter: "1m" };
    const service = { Name: name, ID: id, Address: host, Port: port, Tags: ["hermes-tools"], Meta: meta, Check: check };
    let registered = false;
    let lastError = "";
    const heartbeat = async () => {
      if (registered && (await succeeds(this.put(`check/pass/${id}`)))) return;
      try {
        await this.put("service/register", service);
        [registered, lastError] = [true, ""];
        log("info", `Registered in Consul as ${id}`);
      } catch (error) {
        const cause = describeError(error);
        if (cause !== lastError)
          log("warning", `Cannot register in Consul at ${this.origin}, and will keep trying: ${cause}`);
        [registered, lastError] = [false, cause];
      }
    };
    await heartbeat();
    const leaving = new AbortController();
    const beating = (async () => {
      while (await succeeds(sleep(HEARTBEAT_MS, undefined, { signal: leaving.signal }))) await heartbeat();
    })();
    return async () => {
      leaving.abort();
      await beating; // A heartbeat under way could register it again.
      await succeeds(this.put(`service/deregister/${id}`)); // If this fails, the TTL check expires instead.
    };
  }

  private put(path: string, body?: object): Promise<void> {
    const { request } = this.origin.startsWith("https:") ? https : http;
    const options = { ...this.options, signal: AbortSignal.timeout(REQUEST_MS) };
    return new Promise((resolve, reject) => {
      request(`${this.origin}/v1/agent/${path}`, options, (response) => {
        let text = "";
        response.on("error", reject);
        response.on("data", (chunk) => {
          text = `${text}${chunk}`.slice(0, 300);
        });
        response.on("end", () =>
          response.statusCode === 200 ? resolve() : reject(new Error(`${response.statusCode} ${text}`)),
        );
      })
        .on("error", reject)
        .end(body && JSON.stringify(body));
    });
  }
}

function succeeds(work: Promise<unknown>): Promise<boolean> {
  return work.then(
    () => true,
    () => false,
  );
}
