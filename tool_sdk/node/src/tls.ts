/** Certificates on disk, which may be replaced while the process runs. */

import { createPublicKey, X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { isDeepStrictEqual } from "node:util";
import { ServerCredentials } from "@grpc/grpc-js";
import { SetupError } from "./errors.js";
import { log } from "./log.js";

const RECHECK_MS = 1000;

/** Paths of PEM files. */
export interface Tls {
  /** The server's certificate, which must carry the server's name. */
  cert: string;
  /** That certificate's private key, unencrypted. */
  key: string;
  /** The authorities that clients' certificates come from. */
  ca?: string | undefined;
  /** Refuse clients without a certificate from `ca`. */
  mutual?: boolean | undefined;
}

export function tlsFromEnvironment(): Tls | undefined {
  const { HERMES_TLS_CA: ca, HERMES_TLS_CERT: cert = "", HERMES_TLS_KEY: key = "" } = process.env;
  const mode = (process.env.HERMES_TLS ?? "").toLowerCase();
  if (!["", "true", "mutual"].includes(mode))
    throw new SetupError("HERMES_TLS must be `true` or `mutual`, or not be set.");
  return ca || cert || key || mode ? { ca, cert, key, mutual: mode === "mutual" } : undefined;
}

/** Credentials whose files are read again as they change. Files that do not fit leave the last good ones in use. */
export class Certificates extends ServerCredentials {
  private lastError = "";

  constructor(private readonly tls: Tls) {
    super({ requestCert: Boolean(tls.mutual), rejectUnauthorized: true }, read(tls));
  }

  /** Starts to look for changes of the files, and returns a function that stops it. */
  watch(): () => void {
    const timer = setInterval(() => this.reload(), RECHECK_MS).unref();
    return () => clearInterval(timer);
  }

  override _equals(other: ServerCredentials): boolean {
    return other === this;
  }

  private reload(): void {
    try {
      const fresh = read(this.tls);
      this.lastError = "";
      if (isDeepStrictEqual(fresh, this._getSecureContextOptions())) return;
      this.updateSecureContextOptions(fresh);
      log("info", "The TLS certificates were reloaded.");
    } catch (error) {
      const { message } = error as Error;
      if (message !== this.lastError) log("error", `The last good TLS certificates stand. ${message}`);
      this.lastError = message;
    }
  }
}

function read(tls: Tls): { cert: string; key: string; ca: string | undefined } {
  if (!tls.cert || !tls.key) throw new SetupError("A server needs both a TLS certificate and its key.");
  if (tls.mutual && !tls.ca) {
    throw new SetupError("Mutual TLS needs `ca`, the authority that clients' certificates come from.");
  }
  const files = { cert: readPem(tls.cert), key: readPem(tls.key), ca: tls.ca ? readPem(tls.ca) : undefined };
  try {
    if (files.ca !== undefined) new X509Certificate(files.ca);
  } catch {
    throw new SetupError(`${tls.ca} holds no certificate in PEM form.`);
  }
  try {
    const { publicKey } = new X509Certificate(files.cert);
    if (!publicKey.equals(createPublicKey(files.key))) throw new Error("another key");
    createSecureContext(files);
  } catch {
    throw new SetupError(`${tls.cert} and ${tls.key} are not a PEM certificate and its own unencrypted key.`);
  }
  return files;
}

export function readPem(path: string): string {
  try {
    return readFileSync(path, "utf8").replaceAll("\ufeff", "");
  } catch (error) {
    throw new SetupError(`Cannot read ${path}: ${(error as NodeJS.ErrnoException).code}.`);
  }
}
