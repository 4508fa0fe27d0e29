// Asking for a key, and showing whose it is.

import { session } from "./api.js";
import { fill, h } from "./dom.js";
import { button, field, heading, problemLine } from "./parts.js";

export function signInView(signedIn) {
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  const problem = fill(problemLine(), session.key && "The server does not know that key.");
  sessionStorage.clear();

  function onsubmit(event) {
    event.preventDefault();
    // Anything else can't go in a header.
    if (!/^[ -~]+$/.test(input.value.trim())) return fill(problem, "A key has only printable ASCII characters.");
    session.key = input.value.trim();
    signedIn();
  }

  const node = h("form.card.stack.signin", { onsubmit },
    heading("Sign in", "This server needs a key. It is kept in this tab until you close it or sign out."),
    field("Key", input), problem, h("button.primary", "Sign in"));
  return { title: "Sign in", node };
}

/** Reloading leaves nothing of this key's runs, drafts or files in memory. A `refused` key stays to be reported. */
export function forget(refused = null) {
  sessionStorage.clear();
  [session.me, session.key] = [null, refused];
  history.replaceState(null, "", location.hash.split("?")[0] || "#/");
  document.body.hidden = true;
  location.reload();
}

const otherTabs = new BroadcastChannel("signed out");
otherTabs.onmessage = ({ data: name }) => name === session.me?.name && forget();

function signOut() {
  otherTabs.postMessage(session.me.name);
  forget();
}

export function identity() {
  const { name, roles } = session.me;
  if (!session.key) return null;
  return [h("span.me", h("strong", name), h("small", roles.join(", "))), button("Sign out", signOut, "quiet")];
}
