/** The server's key, and the proof that it holds it. */

import { createHash, createHmac, timingSafeEqual } from "node:crypto";
import { Metadata, type StatusObject, status } from "@grpc/grpc-js";

/** The answer to a request that lacks the key. With no keys, every request is taken. */
export function refusal(keys: readonly string[], server: string, request: Metadata): StatusObject | undefined {
  if (keys.length === 0) return undefined;
  const presented = /^bearer (.*)$/i.exec(String(request.get("authorization")[0] ?? ""))?.[1] ?? "";
  const own = keys.map(digest);
  const offered = presented.trim().split(",").map(digest);
  if (offered.some((each) => own.some((key) => timingSafeEqual(each, key)))) return undefined;

  const metadata = new Metadata();
  metadata.set("hermes-server", server);
  const [challenge] = request.get("hermes-challenge");
  if (challenge !== undefined) {
    const proofs = keys.map((key) => createHmac("sha256", key).update(`hermes proof ${challenge}`).digest("hex"));
    metadata.set("hermes-proof", proofs.join(","));
  }
  return { code: status.UNAUTHENTICATED, details: `Tool server \`${server}\` takes only its own key.`, metadata };
}

/** A hash to compare, since timingSafeEqual takes only buffers of one length. */
function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
