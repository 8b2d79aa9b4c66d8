// Talks to the server. The token is kept for this origin alone, where a cookie would be sent to
// every port of the host.

const TOKEN = "muster-token";

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{error: string, remedy?: string | null, offer?: string}} body
   */
  constructor(status, body) {
    super(body.remedy ? `${body.error}; ${body.remedy}` : body.error);
    this.status = status;
    this.body = body;
  }
}

export function hasToken() {
  return localStorage.getItem(TOKEN) !== null;
}

/** @param {string} method @param {string} path @param {object} [body] @returns {Promise<any>} */
export async function send(method, path, body) {
  const response = await fetch(`api/${path}`, {
    method,
    headers: {
      Authorization: `Bearer ${localStorage.getItem(TOKEN) ?? ""}`,
      "Content-Type": "application/json",
    },
    body: body && JSON.stringify(body),
  }).catch(() => null);
  const reply = await response?.json().catch(() => null);
  if (!response || !reply) throw new Refusal(503, { error: "muster web does not answer" });
  if (!response.ok) throw new Refusal(response.status, reply);
  return reply;
}

/** @param {string} path @param {Record<string, string | number | boolean | null>} query */
export function get(path, query = {}) {
  const stated = Object.entries(query).filter(([, value]) => value || value === 0);
  const text = new URLSearchParams(stated.map(([name, value]) => [name, String(value)]));
  return send("GET", stated.length ? `${path}?${text}` : path);
}

/** @param {string} link The secret at the end of a sign-in link. */
export async function signIn(link) {
  localStorage.setItem(TOKEN, (await send("POST", "session", { link })).token);
}

export function forgetToken() {
  localStorage.removeItem(TOKEN);
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
