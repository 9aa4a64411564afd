// The page of open approvals and unknown outcomes.

import { get } from "../api.js";
import { h } from "../dom.js";
import { empty, heading, liveView } from "../parts.js";
import { approvalList, withOutcomes } from "./approval.js";
import { outcomeList } from "./outcome.js";

const section = (title, about, list) => h("section.stack", h("div", h("h2", title), h("p.muted", about)), list.element);

export function approvalsPage({ signal }) {
  const [outcomes, approvals] = [outcomeList({ inRun: null }), approvalList({ inRun: null })];
  const sections = [
    section("Unknown outcomes", "Check in the system that was called whether each write happened.", outcomes),
    section("Calls to approve", "Each is made only if it is approved.", approvals),
  ];
  const view = h("div.inbox.stack", sections);
  const none = empty(
    "Nothing is waiting",
    "A call appears here if it needs a person's approval, or if nobody knows whether its write happened.",
  );
  const load = () =>
    Promise.all([
      get("outcomes", {}, signal).then((found) => found.outcomes),
      get("approvals", {}, signal).then((found) => withOutcomes(found.approvals, signal)),
    ]);
  function draw(found) {
    [outcomes, approvals].forEach((list, at) => (sections[at].hidden = !list.show(found[at])));
    return sections.every((each) => each.hidden) ? none : view;
  }
  return [heading("Approvals", "What waits for a person, oldest first."), liveView(signal, load, draw)];
}
