// Places in the dashboard. They are in the fragment, so the server has only one page to serve.

import { jobPath, queryString } from "./api.js";

export function currentRoute() {
  const [, section, id, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s);
  return { section, id: decoded(id), query: Object.fromEntries(new URLSearchParams(query)) };
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function jobsLink(filter = {}) {
  const query = queryString(filter);
  return query ? `#/jobs?${query}` : "#/jobs";
}

export function jobLink(id) {
  return `#/${jobPath(id)}`;
}

/** The cookie has taken its place, and the address may be shared or seen. */
export function forgetToken() {
  const url = new URL(location);
  if (!url.searchParams.has("token")) return;
  url.searchParams.delete("token");
  history.replaceState(null, "", url);
}
