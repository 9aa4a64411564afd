// Buttons that change something. Each acts only on what the person has had the time to see.
//
// A click is aimed at what was on the screen a moment ago. So a button is disabled until it has stood in view, in one
// place, for SEEN_MS. The second click of a double click and the repeats of a held key never count.

import { h } from "./dom.js";
import { toast } from "./parts.js";

const SEEN_MS = 500;
const SLACK_PIXELS = 2;

const states = new WeakMap();
let frame = 0;

/** A button that also can't be pressed again while its work is under way, and says why that failed. */
export function action(selector, text, work, onFailure = (error) => toast(error.message, "bad")) {
  const button = h(`${selector}.action`, { type: "button", "aria-disabled": "true", onclick: press }, text);
  const state = { busy: false, place: null, since: Infinity };
  states.set(button, state);
  async function press(event) {
    checkButtons();
    if (state.busy || event.detail > 1 || event.timeStamp - state.since < SEEN_MS) return;
    state.busy = true;
    checkButtons();
    try {
      await work();
    } catch (error) {
      onFailure(error);
    }
    state.busy = false;
    checkButtons();
  }
  return button;
}

/** Makes the buttons in `element` wait again, since what they are about has changed though they have not moved. */
export function markUnseen(element) {
  for (const button of element.querySelectorAll("button.action")) states.get(button).place = null;
}

/** Notes where each button is, and enables those that have been seen. */
function checkButtons() {
  const [now, dialog] = [performance.now(), document.querySelector("dialog[open]")];
  for (const button of document.querySelectorAll("button.action")) {
    const state = states.get(button);
    const inView = !document.hidden && button.checkVisibility() && (dialog?.contains(button) ?? true);
    const place = inView ? placeOf(button) : null;
    if (!place) state.since = Infinity;
    else if (!state.place || wasMoved(state.place, place)) state.since = now;
    state.place = place;
    const isSeen = now - state.since >= SEEN_MS;
    button.ariaDisabled = isSeen && !state.busy ? null : "true"; // `disabled` would drop the focus.
    if (place && !isSeen) checkButtonsSoon();
  }
}

function checkButtonsSoon() {
  frame ||= requestAnimationFrame(() => {
    frame = 0;
    checkButtons();
  });
}

function placeOf(button) {
  const { x, y } = button.getBoundingClientRect();
  return { x, y, pageY: y + scrollY, pageHeight: document.documentElement.scrollHeight };
}

/** Whether a button has moved. The person's own scrolling does not count, but a change of the page's height does. */
function wasMoved(before, after) {
  const differs = (name) => Math.abs(before[name] - after[name]) > SLACK_PIXELS;
  return differs("x") || (differs("y") && (differs("pageY") || differs("pageHeight")));
}

function ignoreHeldKey(event) {
  const presses = event.key === "Enter" || (event.key === " " && event.target.matches("button"));
  if (event.repeat && presses && !event.target.matches("textarea")) event.preventDefault();
}

const changes = { subtree: true, childList: true, attributeFilter: ["class", "hidden", "open", "style"] };
new MutationObserver(checkButtonsSoon).observe(document.body, changes);
for (const name of ["scroll", "resize", "input"]) addEventListener(name, checkButtonsSoon);
document.addEventListener("visibilitychange", checkButtons);
addEventListener("keydown", ignoreHeldKey, { capture: true });
