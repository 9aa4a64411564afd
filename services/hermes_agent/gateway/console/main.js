// Finds out who is calling, and shows the page that the address names.

import { get, identity } from "./api.js";
import { fill, h } from "./dom.js";
import { listenForKeys } from "./keys.js";
import { connect } from "./live.js";
import { approvalsPage } from "./pages/approvals.js";
import { catalogPage } from "./pages/catalog.js";
import { eventsPage } from "./pages/events.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { schedulesPage } from "./pages/schedules.js";
import { closeDialogs, empty, loading } from "./parts.js";
import { shell } from "./shell.js";
import { signInPage, unreachablePage } from "./sign-in.js";

const PAGES = new Map([
  ["runs", (visit) => (visit.id ? runPage(visit) : runsPage(visit))],
  ["approvals", approvalsPage],
  ["catalog", catalogPage],
  ["events", eventsPage],
  ["schedules", schedulesPage],
]);
const RETRY_MS = 5000;

const app = document.getElementById("app");
let session = new AbortController();

function endSession() {
  session.abort();
  document.title = "Hermes";
  return (session = new AbortController()).signal;
}

async function start() {
  const signal = endSession();
  if (!app.firstChild) fill(app, h("main.alone", loading()));
  try {
    show(await get("me", {}, signal), signal);
  } catch (error) {
    if (signal.aborted) return;
    fill(app, unreachablePage(error, start));
    if (error.isTransient) setTimeout(() => signal.aborted || start(), RETRY_MS);
  }
}

/** After a change of user, nothing of the last one's page stays to be clicked. */
function restart() {
  fill(app);
  start();
}

function show(me, until) {
  const main = h("main", { tabindex: -1 });
  const frame = shell(me, main, until, restart);
  let page;
  function visit() {
    page?.abort();
    closeDialogs(); // A dialog is about the page that opened it.
    const signal = AbortSignal.any([until, (page = new AbortController()).signal]);
    const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
    const [name, id] = (path || "runs").split("/");
    const draw = PAGES.get(name) ?? (() => empty("There is no such page", h("a", { href: "#/runs" }, "See the runs")));
    fill(main, draw({ me, id, query: Object.fromEntries(new URLSearchParams(search)), signal }));
    frame.mark(name);
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }
  fill(app, frame.element);
  addEventListener("hashchange", visit, { signal: until });
  listenForKeys(until);
  connect(until);
  visit();
}

addEventListener("signed-out", ({ detail }) => {
  const reason = identity.get().token && detail.message;
  endSession();
  identity.set({});
  fill(app, signInPage(reason, start)).querySelector("input").focus();
});

start();
