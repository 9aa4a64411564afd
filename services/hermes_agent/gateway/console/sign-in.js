// The sign-in page, and the page for a gateway that is out of reach or refuses the user.

import { identity } from "./api.js";
import { h } from "./dom.js";
import { dialog, field, problem } from "./parts.js";

const alone = (...content) => h("main.alone", h("img", { src: "console/icon.svg", alt: "" }), content);

function form(selector, read, then, ...content) {
  function onsubmit(event) {
    event.preventDefault();
    identity.set(read());
    then();
  }
  return h(selector, { onsubmit }, content);
}

export function signInPage(reason, then) {
  const token = h("input", { type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  return alone(
    h("h1", "Sign in to Hermes"),
    form(
      "form.card.stack",
      () => ({ token: token.value.trim() }),
      then,
      reason && problem(reason),
      field("Token", token),
      h("button.primary", "Sign in"),
      h("p.muted", "Your token from the mesh's operator or your identity provider. It is kept until this tab closes."),
    ),
  );
}

export function unreachablePage(error, retry) {
  function forget() {
    identity.set({});
    retry();
  }
  return alone(
    h("h1", error.isTransient ? "Hermes is out of reach" : "Hermes refuses this user"),
    problem(error.message),
    h("button", { onclick: error.isTransient ? retry : forget }, error.isTransient ? "Try again" : "Start over"),
  );
}

export function actAs(then) {
  const now = identity.get();
  const user = h("input", { value: now.user ?? "", placeholder: "anonymous", autofocus: true });
  const roles = h("input", { value: now.roles?.join(", ") ?? "", placeholder: "lead, finance" });
  dialog(
    "Act as",
    form(
      "form.stack",
      () => ({ user: user.value.trim(), roles: roles.value.split(",").map((role) => role.trim()) }),
      then,
      h("p.muted", "This mesh has no tokens, so it takes a user and roles at their word."),
      field("User", user),
      field("Roles", roles),
      h("button.primary", "Apply"),
    ),
  );
}
