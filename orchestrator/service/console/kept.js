// What outlasts a reload: drafts and places. It is this tab's alone, and goes with the key.

export const kept = {
  get: (name) => JSON.parse(sessionStorage.getItem(`kept ${name}`)),
  set(name, value) {
    try {
      sessionStorage.setItem(`kept ${name}`, JSON.stringify(value));
    } catch {
      kept.drop(name); // there is no room, and an older draft must not come back in its place
    }
  },
  drop: (name) => sessionStorage.removeItem(`kept ${name}`),
};

/** Put back what was typed in these controls, and keep what is typed from now on. */
export function keepDraft(name, controls) {
  const present = Object.entries(controls).filter(([, control]) => control);
  const draft = kept.get(name) ?? {};
  for (const [part, control] of present) {
    if (part in draft) control.value = draft[part];
    control.addEventListener("input", () => kept.set(name, Object.assign(draft, { [part]: control.value })));
  }
}

/** Note the filters and page of an address that is being left. */
export function leave(address) {
  const [path, query] = new URL(address).hash.split("?");
  if (query) kept.set(path, query);
  else kept.drop(path);
}

/** The address of a view, as it was left. */
export const asLeft = (path) => [path, kept.get(path)].filter(Boolean).join("?");
