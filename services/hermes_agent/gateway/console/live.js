// One stream of changes for the whole page. A browser has only six connections to a host, so a hidden tab holds none.

import { stream } from "./api.js";

const THROTTLE_MS = 1000;
const POLL_MS = 20_000;

/** Fires `status` (live, reconnecting), `change` (a run's) and `stale` (anything may have changed). */
export const live = new EventTarget();

export const announce = (name, detail) => live.dispatchEvent(new CustomEvent(name, { detail }));

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export const backOff = (failures) => sleep(Math.min(500 * 2 ** failures, 8000) * (0.75 + Math.random() / 2));

/** Does `work(signal)` whenever the tab is in view, and aborts it when the tab is hidden. */
export function whileVisible(signal, work) {
  let showing;
  const checkVisibility = () => {
    showing?.abort();
    if (!document.hidden) work(AbortSignal.any([signal, (showing = new AbortController()).signal]));
  };
  document.addEventListener("visibilitychange", checkVisibility, { signal });
  checkVisibility();
}

export function connect(until) {
  const polling = setInterval(() => announce("stale"), POLL_MS); // Some changes have no event.
  until.addEventListener("abort", () => clearInterval(polling));
  whileVisible(until, async (signal) => {
    for (let failures = 0; !signal.aborted; await backOff(failures++)) {
      try {
        for await (const [name, change] of stream("runs/changes", {}, signal)) {
          if (name === "change") announce("change", change);
          if (name !== "open") continue;
          failures = 0;
          announce("status", "live");
          announce("stale");
        }
      } catch {
        // The banner says so, and the loop tries again.
      }
      if (!signal.aborted) announce("status", "reconnecting");
    }
  });
}

/** However often the result is called, `work` runs one at a time, once a second at most, and after the last call. */
export function throttled(work, signal) {
  let [busy, again] = [false, false];
  return async () => {
    again = true;
    if (busy) return;
    busy = true;
    try {
      while (again && !signal.aborted) {
        again = false;
        await Promise.all([work(), sleep(THROTTLE_MS)]);
      }
    } finally {
      busy = false;
    }
  };
}

/** Calls `refresh` when anything may have changed, and for each change of a run that `matters`. */
export function onChange(signal, refresh, matters = () => true) {
  live.addEventListener("stale", () => refresh(), { signal });
  live.addEventListener("change", ({ detail }) => matters(detail) && refresh(), { signal });
}
