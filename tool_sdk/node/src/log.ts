import { trace } from "@opentelemetry/api";
import { redact } from "./redact.js";

/** Logs to standard error: plain lines on a terminal, otherwise one JSON object a line. */
export function log(level: "info" | "warning" | "error", text: string): void {
  const message = redact(text);
  const traceId = trace.getActiveSpan()?.spanContext().traceId;
  const line = process.stderr.isTTY
    ? message.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (control) => encodeURIComponent(control))
    : JSON.stringify({ time: new Date().toISOString(), level, message, trace_id: traceId });
  process.stderr.write(`${line}\n`);
}
