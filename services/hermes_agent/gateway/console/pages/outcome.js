// Writes that may or may not have happened, each as a card on which a person records what they found.

import { action } from "../actions.js";
import { post, segment } from "../api.js";
import { fill, h } from "../dom.js";
import { instant, when } from "../format.js";
import { announce } from "../live.js";
import { badge, field, problem, runLink } from "../parts.js";
import { message, plain, prose } from "../text.js";
import { cardList, exactly, markClosed, waitsFor } from "./cards.js";

const RESOLUTION_LABELS = { happened: "It happened", "not-happened": "It did not happen" };

/** The cards of unknown outcomes. On a run's page, `inRun` is that run's id. */
export const outcomeList = ({ inRun }) =>
  cardList({
    idOf: (each) => each.outcome_id,
    mine: (each) => each.resolvable && !each.resolution,
    draw: (each) => outcomeCard(each, inRun),
  });

/** The earlier write that a call which waits for approval could repeat. Null is one that this user may not see. */
export function repeated(outcome) {
  if (!outcome) return h("div.note.warn", "This call could repeat an earlier write, which you may not see.");
  const { tool, time, run_id, resolution } = outcome;
  const status = resolution ? finding(outcome) : "Nobody has said yet whether that one happened.";
  return h(
    "div.note.warn.repeated",
    h("div", "This call could repeat ", h("code", plain(tool)), ` of ${instant(time)} · `, origin(run_id)),
    exactly(outcome.arguments),
    h("div.actions", status),
  );
}

function outcomeCard(outcome, inRun) {
  const [errorBox, controls] = [h("div"), h("div.stack")];
  const note = h("input", { maxlength: 2000, placeholder: "Such as: seen on the statement" });
  const isOwn = inRun && outcome.run_id === inRun;
  let isResolved = false;

  function button(resolution) {
    async function resolve() {
      update(await post(`outcomes/${segment(outcome.outcome_id)}/resolve`, { resolution, note: note.value }));
      element.focus({ preventScroll: true });
      announce("stale");
    }
    return action("button", RESOLUTION_LABELS[resolution], resolve, (error) => fill(errorBox, problem(error.message)));
  }
  function update(latest) {
    if (!latest.resolution) return;
    close(finding(latest));
    isResolved = true;
  }
  function close(ending) {
    if (isResolved) return;
    markClosed(element);
    fill(errorBox);
    fill(controls, h("div.actions", ending));
  }

  const element = h(
    "article.card.outcome.stack",
    { tabindex: -1, "aria-label": `Unknown outcome of ${outcome.tool}` },
    h("div.line", h("code.name", plain(outcome.tool)), h("span.muted", `Sent ${instant(outcome.time)}`)),
    !isOwn && h("span.muted", "For ", plain(outcome.user), " · ", origin(outcome.run_id)),
    h("div.muted", message(outcome.reason)),
    exactly(outcome.arguments),
    errorBox,
    controls,
  );
  if (!outcome.resolvable) fill(controls, waitsFor(outcome));
  else fill(controls, field("Note: how you know", note), h("div.actions", Object.keys(RESOLUTION_LABELS).map(button)));
  update(outcome);
  return { element, update, close };
}

const origin = (run) => (run ? runLink(run, "see the run") : "a direct call");

function finding({ resolution, resolved_by, resolve_time, note }) {
  return [
    badge("resolved", RESOLUTION_LABELS[resolution]),
    h("span.muted", plain(resolved_by), " · ", when(resolve_time)),
    note && prose(note),
  ];
}
