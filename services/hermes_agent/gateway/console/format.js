// Times, amounts and names as people read them.

import { h } from "./dom.js";

const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const absolute = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

export const count = (number) => number.toLocaleString();
export const tokens = (usage) => usage.input_tokens + usage.output_tokens;
export const cost = (amount) => amount.toLocaleString(undefined, { maximumSignificantDigits: 3 });
export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
export const instant = (time) => absolute.format(new Date(time));

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
  return `${(seconds / 3600).toFixed(1)} h`;
}

export const took = (run) => run.end_time && duration((new Date(run.end_time) - new Date(run.start_time)) / 1000);

/** A time relative to now, such as "5 min. ago", which is kept up to date. */
export const when = (time) => h("time", { datetime: time, title: instant(time) }, fromNow(time));

function fromNow(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, each]) => Math.abs(seconds) >= each) ?? [];
  if (unit) return relative.format(Math.round(seconds / size), unit);
  return seconds > 5 ? "within a minute" : "just now";
}

setInterval(() => {
  for (const element of document.querySelectorAll("time")) element.textContent = fromNow(element.dateTime);
}, 15_000);
