// The JSON API, found from this file's address so that any prefix works.

const PATIENCE_MS = 30_000;
const SIGNED_OUT = "You are not signed in. Open the dashboard's link with its token, or sign in to the application again.";

export function address(path, query = {}) {
  const url = new URL(`../api/${path}`, import.meta.url);
  url.search = queryString(query);
  return url;
}

/** An empty value is kept: it is the function of a tube's plain jobs. */
export function queryString(query) {
  return String(new URLSearchParams(Object.entries(query).filter(([, value]) => value != null)));
}

export function jobPath(id, rest = "") {
  return `jobs/${encodeURIComponent(id)}${rest}`;
}

export function get(path, query) {
  return request(address(path, query), { signal: AbortSignal.timeout(PATIENCE_MS) });
}

export function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return request(address(path), { method: "POST", headers, body: JSON.stringify(body) });
}

async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer.");
  });
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  const { status } = response;
  const cause = body?.error ?? `The server answered with status ${status}, and no JSON.`;
  throw Object.assign(new Error(status === 401 ? SIGNED_OUT : cause), { status });
}
