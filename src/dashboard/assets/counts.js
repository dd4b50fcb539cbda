// Sums of the overview's counts, each of which is for one function, tube and state.

import { number } from "./format.js";

const STATES = ["created", "waiting", "ready", "running", "buried", "finished", "aborted", "expired"];

/** The function and tube under which the server sums small groups, once there are very many. */
export const OTHERS = "(others)";

export const isFinal = (state) => ["finished", "aborted", "expired"].includes(state);

/** Most programs have no outside work, which alone is ever `created`. */
export function statesIn(counts, chosen) {
  const hasCreated = chosen === "created" || total(counts, { state: "created" }).count > 0;
  return hasCreated ? STATES : STATES.slice(1);
}

export function total(counts, filter) {
  const tests = Object.entries(filter).filter(([, value]) => value != null);
  const groups = counts.filter((group) => tests.every(([field, value]) => group[field] === value));
  const count = groups.reduce((sum, group) => sum + group.count, 0);
  const isNamed = filter.function != null || filter.tube != null;
  const mayHide = (group) => group.function === OTHERS && group.state === (filter.state ?? group.state);
  const mayBeLow = groups.some((group) => group.is_capped) || (isNamed && counts.some(mayHide));
  return { count, text: number(count) + (mayBeLow ? "+" : "") };
}

/** The functions or tubes in use, and any `others`. */
export function names(counts, field, others = []) {
  const all = [...counts.map((group) => group[field]), ...others];
  return [...new Set(all.filter((name) => name != null))].sort();
}
