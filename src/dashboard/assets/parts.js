// Pieces that several pages use.

import { h } from "./dom.js";
import { date, duration, number, relative, secondsUntil } from "./format.js";

export const badge = (state) => h("span.badge", { class: state }, state);
export const empty = (text) => h("p.empty", text);
export const moment = (time) => h("time", { datetime: time, title: date(time) }, relative(time));

export function card(id, title, ...content) {
  return h("section.card", { id }, title && h("h2", title), content);
}

export function heading(title, ...controls) {
  return h("div.heading", { key: "heading" }, h("h1", title), h("div.controls", controls));
}

/** Each column is a title, or a title and a class. */
export function table(columns, rows) {
  const head = (column) => {
    const [title, kind] = [column].flat();
    return h("th", { scope: "col", class: kind }, title);
  };
  return h("div.scroll", h("table", h("thead", h("tr", columns.map(head))), h("tbody", rows)));
}

/** Pairs of a name and a value. Those with no value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value != null && value !== false);
  return h("dl", known.map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", value))));
}

export function runTime({ started_at, ended_at }) {
  if (!started_at) return null;
  const seconds = ended_at ? (Date.parse(ended_at) - Date.parse(started_at)) / 1000 : -secondsUntil(started_at);
  return duration(Math.max(0, seconds));
}

/** It has a bar if its end is known: from the unit `%`, or from a `total` in the status's data. */
export function progress(status) {
  if (!status.progress) return null;
  const { amount, unit } = status.progress;
  const end = unit === "%" ? 100 : status.data?.total;
  const hasEnd = typeof end === "number" && end > 0;
  const text = unit === "%" ? `${number(amount)}%` : `${number(amount)}${hasEnd ? ` of ${number(end)}` : ""} ${unit}`;
  return h("div.progress", hasEnd && h("progress", { value: amount / end, "aria-label": text }), h("span", text));
}
