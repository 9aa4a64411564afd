/** Addresses are HOST:PORT, or unix:/PATH between the processes of one machine. */

import { isIPv4 } from "node:net";
import { SetupError } from "./errors.js";

export function isUnix(address: string): boolean {
  return address.startsWith("unix:/");
}

export function split(address: string): { host: string; port: number } {
  const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(address) ?? [];
  const host = bracketed ?? plain;
  if (!host || Number(port) > 65535) {
    throw new SetupError(`${JSON.stringify(address)} is not an address. Write HOST:PORT, such as 127.0.0.1:7101.`);
  }
  return { host, port: Number(port) };
}

export function isLoopback(address: string): boolean {
  const { host } = split(address);
  return host === "localhost" || host === "::1" || (isIPv4(host) && host.startsWith("127."));
}

/** Whether others can connect to this address: it is neither a Unix socket nor a wildcard such as 0.0.0.0. */
export function isDialable(address: string): boolean {
  return !isUnix(address) && !["0.0.0.0", "::"].includes(split(address).host);
}
