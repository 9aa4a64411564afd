// Calls that wait for a person, each as a card to read, edit, approve or reject.

import { action } from "../actions.js";
import { post, segment } from "../api.js";
import { fill, h } from "../dom.js";
import { count, when } from "../format.js";
import { checkObject, format, hasUnseen } from "../json.js";
import { announce } from "../live.js";
import { badge, field, problem, runLink } from "../parts.js";
import { json, message, plain, prose } from "../text.js";

const BATCH = 25;

/**
 * A card is never redrawn, so an edit survives any news. While the page is in view, a closed one keeps its place and
 * its height, so that another call's button never slides under a finger. `inRun` is the id of the run whose page it is on.
 */
export function approvalList({ inRun }) {
  const cards = new Map();
  const [list, more] = [h("div.stack"), h("button", { hidden: true, onclick: () => show(latest, (room += BATCH)) })];
  let [latest, room] = [[], BATCH];
  function show(approvals) {
    latest = approvals;
    const open = new Set(approvals.map((each) => each.approval_id));
    for (const [id, card] of cards) {
      if (open.has(id)) continue;
      card.close(badge("closed", "No longer open"));
      if (!document.hidden && !(inRun && !open.size)) continue;
      card.element.remove();
      cards.delete(id);
    }
    const ordered = [...approvals].sort((a, b) => b.decidable - a.decidable);
    for (const approval of ordered.slice(0, room).filter((each) => !cards.has(each.approval_id))) {
      cards.set(approval.approval_id, approvalCard(approval, inRun));
      list.append(cards.get(approval.approval_id).element);
    }
    const unshown = approvals.filter((each) => !cards.has(each.approval_id)).length;
    fill(more, `Show more (${count(unshown)} waiting)`).hidden = !unshown;
    element.hidden = !list.firstChild;
    return !element.hidden;
  }
  const element = h("div.stack", list, more);
  return { element, show };
}

function approvalCard(approval, inRun) {
  const [shown, trouble, controls] = [h("div.stack"), h("div"), h("div.actions")];
  const isWhole = approval.arguments !== "null"; // a run may have no room for them
  const button = (selector, text, work) =>
    action(selector, text, work, (error) => fill(trouble, problem(error.message)));
  const step = (selector, text, onclick) => h(selector, { type: "button", onclick }, text);
  const back = () => step("button", "Back", () => (read(), element.focus()));
  let isClosed = false;

  function offer(content, ...buttons) {
    fill(shown, content);
    fill(trouble);
    fill(controls, buttons);
  }
  function read() {
    if (!isWhole) return offer(h("a", { href: "#/approvals" }, "The arguments are large. Read them in the inbox."));
    if (!approval.decidable) return offer(exactly(approval.arguments), h("span.muted", whoDecides(approval)));
    offer(
      exactly(approval.arguments),
      button("button.primary", "Approve", () => decide("approve", {}, badge("approved"))),
      step("button", "Edit", edit),
      step("button.danger", "Reject", reject),
    );
  }
  function edit() {
    const value = format(approval.arguments);
    const rows = Math.min(value.split("\n").length + 1, 24);
    const editor = h("textarea.json", { value, rows, spellcheck: "false", autocapitalize: "off", autocorrect: "off" });
    async function send() {
      const text = editor.value;
      try {
        checkObject(text);
      } catch (error) {
        throw new Error(`That is not a JSON object. ${error.message}`);
      }
      if (revealed(editor)) {
        throw new Error(
          "Your edit has invisible characters, now written as \\u escapes. Check them, and approve again.",
        );
      }
      await decide("approve", { arguments: text }, badge("approved", "Approved with edits"));
      fill(shown, exactly(text));
    }
    offer(field("Arguments", editor), button("button.primary", "Approve with edits", send), back());
    editor.focus();
  }
  function reject() {
    const reason = h("input", { maxlength: 2000, placeholder: "Optional" });
    const send = () => decide("reject", { reason: reason.value }, badge("rejected"));
    const content = [exactly(approval.arguments), field("Reason, which the model is told", reason)];
    offer(content, button("button.danger", "Reject the call", send), back());
    reason.focus();
  }
  async function decide(verb, body, outcome) {
    await post(`approvals/${segment(approval.approval_id)}/${verb}`, body);
    isClosed = false; // news of this very decision may have come first
    close(outcome);
    element.focus({ preventScroll: true });
    announce("stale");
  }
  function close(outcome) {
    if (isClosed) return;
    isClosed = true;
    element.style.minHeight = `${element.offsetHeight}px`;
    element.classList.add("closed");
    fill(trouble);
    fill(controls, outcome);
  }

  const element = h(
    "article.card.approval.stack",
    { tabindex: -1, "aria-label": `Approval of ${approval.tool}` },
    h("div.line", h("code.name", plain(approval.tool)), times(approval)),
    approval.run_id !== inRun &&
      h(
        "div.task",
        h("span.muted", "For ", plain(approval.user), " · ", runLink(approval.run_id, "see the run")),
        prose(approval.task),
      ),
    h("div.muted", message(`Needs approval. ${approval.reason}`)),
    shown,
    trouble,
    controls,
  );
  read();
  return { element, close };
}

function exactly(text) {
  const warning = "These arguments hold invisible or direction-changing characters, shown as \\u escapes.";
  return [hasUnseen(text) && h("div.note.warn", warning), json(text, { whole: true })];
}

/** Whether the editor held characters that can't be seen, such as pasted ones. They are escaped from then on. */
function revealed(editor) {
  const found = hasUnseen(editor.value.replaceAll(/\\./g, "_"));
  if (found) editor.value = format(editor.value);
  return found;
}

function times({ ask_time, expire_time }) {
  return h("span.muted", when(ask_time), expire_time && [" · expires ", when(expire_time)]);
}

function whoDecides({ roles, user }) {
  if (roles.length) return plain(`Waits for someone with the role ${roles.join(" or ")}.`);
  return plain(`Waits for ${/^(schedule|subscriber):/.test(user) ? "an operator" : user}.`);
}
