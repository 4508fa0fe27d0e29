// Requests to the server, and who makes them.

export const session = {
  me: null,
  get key() {
    return sessionStorage.getItem("key");
  },
  set key(value) {
    if (value) sessionStorage.setItem("key", value);
    else sessionStorage.removeItem("key");
  },
  can: (role) => session.me.roles.includes(role),
  owns: (run) => session.can("submit") && run.by === session.me.name,
};

export class Problem extends Error {
  /** `status` is 0 when the server could not be reached. */
  constructor(status, message, retryAfter = 0) {
    super(message);
    Object.assign(this, { status, retryAfter });
  }

  get passing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/** A number as the server wrote it. A float would show 9007199254740993 as ...992, and a person would approve that. */
export class Exact {
  constructor(source) {
    this.source = source;
  }
  valueOf = () => Number(this.source);
  toString = () => this.source;
  toJSON = () => JSON.rawJSON(this.source);
}

function exactly(_, value, context) {
  return typeof value === "number" && context && context.source !== String(value) ? new Exact(context.source) : value;
}

function unreachable(error) {
  throw error.name === "AbortError" ? error : new Problem(0, "The server can't be reached. Check that it is running.");
}

export async function send(path, { headers, ...options } = {}) {
  const authorization = session.key ? { Authorization: `Bearer ${session.key}` } : {};
  const response = await fetch(`/v1${path}`, { ...options, headers: { ...authorization, ...headers } })
    .catch(unreachable);
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  if (response.status === 401 && session.me) dispatchEvent(new Event("keyrefused"));
  const retryAfter = Number(response.headers.get("Retry-After")) || 0;
  throw new Problem(response.status, detail ?? `The server answered ${response.status}.`, retryAfter);
}

const read = async (response) => JSON.parse(await response.text().catch(unreachable), exactly);

export const get = (path, signal) => send(path, { signal }).then(read);

export function post(path, body = {}, idempotencyKey = null) {
  const headers = { "Content-Type": "application/json", ...(idempotencyKey && { "Idempotency-Key": idempotencyKey }) };
  return send(path, { method: "POST", headers, body: JSON.stringify(body) }).then(read);
}

export const runPath = (id) => `/runs/${encodeURIComponent(id)}`;

/** Query text, without the empty fields. */
export const queryOf = (fields) => String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value)));

/** `crypto.randomUUID` is missing on plain HTTP. */
export function randomHex(bytes) {
  return [...crypto.getRandomValues(new Uint8Array(bytes))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
