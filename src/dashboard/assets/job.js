// All that is known of one job.

import { jobButtons } from "./actions.js";
import { address, get, jobPath } from "./api.js";
import { channelReader } from "./channels.js";
import { isFinal } from "./counts.js";
import { h } from "./dom.js";
import { date, duration, functionName, indented, number, plural } from "./format.js";
import { badge, card, empty, facts, heading, moment, progress, runTime } from "./parts.js";
import { jobsLink } from "./route.js";

const KINDS = { call: "A function's call", put: "Put in a tube", outside: "Outside work" };

export function jobPage(page, id) {
  const channels = channelReader(page, id);
  let shown;

  return {
    title: `Job ${id}`,
    async load() {
      shown = await get(jobPath(id));
      await channels.load(shown.channels);
    },
    draw() {
      const { job, result } = shown;
      const noArguments = isFinal(job.state) ? "None are kept for this job." : "It has none that can be shown.";
      return [
        heading([functionName(job.function), badge(job.state)], jobButtons(page, job, () => page.leaveFor(jobsLink()))),
        h("div.columns",
          h("div",
            job.status && statusCard(job.status),
            job.errors.length > 0 && errorsCard(job.errors),
            card("arguments", job.kind === "put" ? "Body" : "Arguments",
              shown.arguments ? value(shown.arguments) : empty(noArguments)),
            result && resultCard(id, result),
            channels.draw()),
          h("div",
            detailsCard(job),
            timesCard(job),
            Object.keys(job.keys).length > 0 && keysCard(job.keys),
            Object.keys(job.metadata).length > 0 && card("metadata", "Metadata", facts(Object.entries(job.metadata))))),
      ];
    },
  };
}

function value({ error, text, bytes, is_cut }) {
  if (error) return h("p.error", error);
  if (text == null) return h("p.quiet", `${plural(bytes, "byte")}, not text.`);
  return [h("pre", { tabindex: 0 }, indented(text)), is_cut && h("p.quiet", `Only the start of ${plural(bytes, "byte")}.`)];
}

function statusCard(status) {
  return card("status", "Status",
    h("p", status.message, h("span.quiet", " · ", moment(status.at))),
    progress(status),
    status.data != null && h("details", h("summary", "Data"), value({ text: JSON.stringify(status.data) })));
}

function errorsCard(errors) {
  const title = errors.length < 10 ? "Errors, latest first" : "The last ten errors, latest first";
  return card("errors", title, errors.toReversed().map((error) => h("pre.error", { tabindex: 0 }, error)));
}

function resultCard(id, result) {
  const about = () => [plural(result.bytes, "byte"), ...result.media_types].join(" · ");
  return card("result", "Result", value(result),
    !result.error && h("p.quiet", h("a", { href: address(jobPath(id, "/result")).href }, "Download"), ` · ${about()}`));
}

function detailsCard(job) {
  return card("details", "Details", facts([
    ["Id", h("code", job.id)],
    ["Name", job.name],
    ["Kind", KINDS[job.kind] ?? job.kind],
    ["Function", h("a", { href: jobsLink({ function: job.function }) }, functionName(job.function))],
    ["Tube", job.tube ? h("a", { href: jobsLink({ tube: job.tube }) }, job.tube) : null],
    ["Priority", number(job.priority)],
    ["Attempts", number(job.attempts)],
    ["Run time", runTime(job)],
    ["Cancellation", job.cancellation?.reason],
    ["Aborted", job.abort_reason],
  ]));
}

function timesCard(job) {
  const times = [
    ["Made", job.created_at], ["Due", job.due_at], ["Started", job.started_at],
    ["Cancelled", job.cancellation?.at], ["Ended", job.ended_at], ["Expires", job.expires_at],
  ];
  return card("times", "Times", facts(times.map(([name, time]) => [name, time && [moment(time), h("small", date(time))]])));
}

function keysCard({ unique, debounce, max_wait, serial, limit }) {
  const span = ({ secs, nanos }) => duration(secs + nanos / 1e9);
  const quota = ({ rate, max_running }) =>
    [rate && `${number(rate.starts)} every ${span(rate.period)}`, max_running && `${number(max_running)} at once`]
      .filter(Boolean).join(", ");
  return card("keys", "Keys", facts([
    ["Unique", unique],
    ["Debounce", debounce && [debounce[0], h("small", span(debounce[1]))]],
    ["Longest wait", max_wait && span(max_wait)],
    ["Serial", serial],
    ["Limit", limit && [limit[0], h("small", quota(limit[1]))]],
  ]));
}
