// The first page: counts, charts and health.

import { tubeButton } from "./actions.js";
import { get } from "./api.js";
import { chart } from "./chart.js";
import { OTHERS, names, statesIn, total } from "./counts.js";
import { h } from "./dom.js";
import { capital, duration, functionName, number, plural, short } from "./format.js";
import { badge, card, empty, heading, table } from "./parts.js";
import { jobsLink } from "./route.js";

const SPANS = [1, 5, 15, 60];
const MEANINGS = {
  created: "not started", waiting: "delayed or held", ready: "due to start", running: "under way",
  buried: "need a kick", finished: "succeeded", aborted: "cancelled", expired: "ran out of time",
};

export function overviewPage(page, query) {
  const minutes = SPANS.find((span) => String(span) === query.minutes) ?? 1;
  let activity;
  let cursor = null;
  const onCursor = (index) => {
    if (index === cursor) return;
    cursor = index;
    page.redraw();
  };
  const spanLink = (span) =>
    h("a", { href: `#/?minutes=${span}`, "aria-current": span === minutes && "true" }, duration(span * 60));

  return {
    title: "Overview",
    async load() {
      activity = await get("activity", { minutes });
    },
    draw() {
      const { counts, health, paused_tubes } = page.overview;
      const tubeLabel = (tube) => [
        h("a", { href: jobsLink({ tube }) }, tube),
        paused_tubes.includes(tube) && badge("paused"),
      ];
      const functionLabel = (name) => h("a", { href: jobsLink({ function: name }) }, functionName(name));
      return [
        heading("Overview", h("nav.segments", { "aria-label": "Span of the charts" }, SPANS.map(spanLink))),
        healthLine(health, paused_tubes),
        h("div.tiles", statesIn(counts).map((state) => tile(counts, state))),
        h("div.charts", charts(activity, { cursor, onCursor })),
        card("tubes", "Tubes", breakdown(counts, "tube", paused_tubes, tubeLabel, (tube) => tubeButton(page, tube))),
        card("functions", "Functions", breakdown(counts, "function", [], functionLabel, () => null)),
        counts.some((group) => group.is_capped) &&
          h("p.quiet", "A count with + is large, so it is taken less often and may be low or out of date."),
      ];
    },
  };
}

function tile(counts, state) {
  const { count, text } = total(counts, { state });
  return h("a.card.tile", { key: state, href: jobsLink({ state }), class: count ? state : `${state} none` },
    h("span.label", capital(state)), h("strong", text), h("small", MEANINGS[state]));
}

function healthLine(health, pausedTubes) {
  const line = (kind, verdict, ...notes) =>
    h("section.card", { id: "health", class: kind, "aria-label": "Health" }, h("strong.label", verdict), notes);
  if (!health) return line("aborted", "Checking health…");
  if (health.outage) return line("buried", "Outage", h("span", health.outage.cause));

  const stuck = (jobs, cause) => Object.entries(jobs).map(([name, count]) =>
    h("p", h("a", { href: jobsLink({ function: name }) }, name), `: ${plural(count, "job")} ${cause}.`));
  const warnings = [
    ...stuck(health.unknown_functions, "for a function that this program does not link"),
    ...stuck(health.unknown_arguments, "left for a newer worker"),
  ];
  const { oldest_ready } = health;
  return line(warnings.length ? "waiting" : "finished", warnings.length ? "Needs a look" : "Healthy",
    h("span", "The store answers."),
    oldest_ready != null && h("span", `The oldest ready job has waited ${duration(oldest_ready)}.`),
    pausedTubes.length > 0 && h("span", `${plural(pausedTubes.length, "tube")} paused.`),
    warnings);
}

function charts({ step, steps }, shared) {
  const sum = (field) => steps.reduce((all, one) => all + one[field], 0);
  const series = (value) => steps.map((one) => ({ at: one.at, value: value(one) }));
  const rate = { ...shared, tick: short, describe: (value) => `${number(value)}/s`, least: step > 5 ? 0.1 : 1 };
  const [finished, failed] = [sum("finished"), sum("failed")];
  const waits = steps.map((one) => one.mean_wait).filter((wait) => wait != null);
  return [
    chart({
      ...rate, title: "Throughput", kind: "finished", points: series((one) => one.finished / step),
      summary: rate.describe(finished / (step * steps.length)), note: `${number(finished)} finished`,
    }),
    chart({
      ...rate, title: "Failures", kind: "buried", points: series((one) => one.failed / step),
      summary: rate.describe(failed / (step * steps.length)),
      note: `${number((100 * failed) / (finished + failed || 1))}% of attempts`,
    }),
    chart({
      ...shared, title: "Mean waiting time", kind: "ready", points: series((one) => one.mean_wait),
      tick: duration, describe: duration, least: 0.001,
      summary: waits.length ? duration(waits.at(-1)) : "–",
      note: waits.length ? `peak ${duration(Math.max(...waits))}` : "nothing started",
    }),
  ];
}

function breakdown(counts, field, others, label, control) {
  const states = statesIn(counts);
  const rows = names(counts, field, others).map((name) => {
    const own = counts.filter((group) => group[field] === name);
    const hasFilter = name !== OTHERS && (field !== "tube" || name !== "");
    const cell = (state) => {
      const { count, text } = total(own, { state });
      if (!count) return h("td.number.zero", "0");
      if (!hasFilter) return h("td.number", text);
      return h("td.number", h("a", { class: state, href: jobsLink({ state, [field]: name }) }, text));
    };
    return h("tr", { key: name },
      h("th", { scope: "row" }, hasFilter ? label(name) : name || "(not yet known)"),
      states.map(cell),
      h("td.actions", hasFilter && control(name)));
  });
  const columns = ["Name", ...states.map((state) => [capital(state), "number"]), [h("span.unseen", "Actions"), "actions"]];
  return rows.length ? table(columns, rows) : empty("There are no jobs yet.");
}
