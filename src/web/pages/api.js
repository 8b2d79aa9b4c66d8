// Talks to the server. The token is kept for this origin alone, where a cookie would be sent to
// every port of the host.

const TOKEN = "muster-token";

/** Tokens that are out of use, and that the server has yet to revoke. Each has a key of its own. */
const RETIRED = "muster-retired ";

/** Longer than the server may take over a log. */
const PATIENCE_MS = 30000;
const REVOKE_AGAIN_MS = 3000;

export const SILENCE = "muster web does not answer";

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

/** @param {string | null} key Of an item in the browser's storage, or null for all of them. */
export function concernsToken(key) {
  return key === null || key === TOKEN;
}

/**
 * @param {string} token @param {string} method @param {string} path @param {object} [body]
 * @returns {Promise<any>}
 */
async function sendWith(token, method, path, body) {
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
  const response = await fetch(`api/${path}`, {
    method,
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal: patience.signal,
  }).catch(() => null);
  const reply = await response?.json().catch(() => null);
  clearTimeout(timer);
  if (!response || !reply) throw new Refusal(503, { error: SILENCE });
  if (!response.ok) throw new Refusal(response.status, reply);
  return reply;
}

/**
 * Forgets a token that the server no longer takes.
 * @param {string} method @param {string} path @param {object} [body] @returns {Promise<any>}
 */
export async function send(method, path, body) {
  const token = localStorage.getItem(TOKEN) ?? "";
  try {
    return await sendWith(token, method, path, body);
  } catch (error) {
    // Another tab may have signed in anew meanwhile.
    if (isNotSignedIn(error) && localStorage.getItem(TOKEN) === token)
      localStorage.removeItem(TOKEN);
    throw error;
  }
}

/** @param {unknown} error */
export function isNotSignedIn(error) {
  return error instanceof Refusal && error.status === 401;
}

/** @param {string} path @param {Record<string, string | number | boolean | null>} query */
export function get(path, query = {}) {
  const stated = Object.entries(query).filter(([, value]) => value || value === 0);
  const text = new URLSearchParams(stated.map(([name, value]) => [name, String(value)]));
  return send("GET", stated.length ? `${path}?${text}` : path);
}

/**
 * Takes the place of any earlier sign-in of this browser, which is retired.
 * @param {string} link The secret at the end of a sign-in link.
 */
export async function signIn(link) {
  const { token } = await sendWith("", "POST", "session", { link });
  retireToken();
  localStorage.setItem(TOKEN, token);
}

/** Signs this browser out at once, whatever the server does. Call `revokeRetired` next. */
export function retireToken() {
  const token = localStorage.getItem(TOKEN);
  if (token !== null) localStorage.setItem(RETIRED + token, "");
  localStorage.removeItem(TOKEN);
}

function retiredKeys() {
  return Object.keys(localStorage).filter((key) => key.startsWith(RETIRED));
}

export function hasRetired() {
  return retiredKeys().length > 0;
}

/** Keeps trying, until the server has revoked every retired token or does not know it. */
export async function revokeRetired() {
  for (let [key] = retiredKeys(); key; [key] = retiredKeys()) {
    const token = key.slice(RETIRED.length);
    if (await sendWith(token, "DELETE", "session").then(() => true, isNotSignedIn))
      localStorage.removeItem(key);
    else await new Promise((resolve) => setTimeout(resolve, REVOKE_AGAIN_MS));
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
