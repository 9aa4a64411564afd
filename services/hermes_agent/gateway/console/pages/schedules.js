// Schedules, and running one now.

import { action } from "../actions.js";
import { get, segment } from "../api.js";
import { h, reconcile } from "../dom.js";
import { instant, when } from "../format.js";
import { empty, facts, heading, liveView, runLink } from "../parts.js";
import { startRun } from "../idempotency.js";
import { plain, prose } from "../text.js";

export function schedulesPage({ me, signal }) {
  const list = h("div.schedules");
  const none = empty("No schedules", "Add one under ", h("code", "schedules"), " in config.yaml.");
  const buttons = new Map();
  /** A card is redrawn at each firing. Its button stays the same for as long as it would start the same thing. */
  function runNow({ name, starts, user }) {
    const key = JSON.stringify([name, starts, user]);
    const trigger = () => startRun(`schedules/${segment(name)}/trigger`, {}, signal);
    if (!buttons.has(key)) buttons.set(key, action("button", "Run now", trigger));
    return buttons.get(key);
  }
  function draw({ schedules }) {
    const drawCard = (each) => card(each, runNow(each));
    reconcile(list, "article.card.stack", schedules, (each) => each.name, drawCard);
    return schedules.length ? list : none;
  }
  return [
    heading("Schedules", "Runs that a clock starts."),
    me.operator
      ? liveView(signal, () => get("schedules", {}, signal), draw)
      : empty("For operators", "Seeing schedules needs the role ", h("code", "admin"), "."),
  ];
}

function card(schedule, button) {
  return [
    h("div.line", h("h2", plain(schedule.name)), button),
    schedule.description && h("p.muted", plain(schedule.description)),
    facts([
      ["When", [h("code", schedule.cron), h("span.muted", ` · ${schedule.timezone}`)]],
      ["Next", schedule.next_time && [when(schedule.next_time), h("span.muted", ` · ${instant(schedule.next_time)}`)]],
      ["Starts", plain(schedule.starts)],
      ["As", h("a", { href: `#/runs?owner=${segment(schedule.user)}`, title: "Its runs" }, plain(schedule.user))],
      ["Last fired", schedule.last_run_id ? runLink(schedule.last_run_id) : "Not yet by the clock"],
    ]),
    schedule.note && h("div.note.warn", prose(schedule.note)),
  ];
}
