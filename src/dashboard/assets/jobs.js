// The list of jobs, with its filter and pages.

import { filterButtons, jobButtons } from "./actions.js";
import { get } from "./api.js";
import { OTHERS, names, statesIn, total } from "./counts.js";
import { h } from "./dom.js";
import { capital, functionName } from "./format.js";
import { badge, card, empty, heading, moment, progress, runTime, table } from "./parts.js";
import { jobLink, jobsLink } from "./route.js";

const AIMING_MS = 3000;
const COLUMNS = ["Job", "State", "Tube", ["Attempts", "number"], "When", "Latest", [h("span.unseen", "Actions"), "actions"]];

export function jobsPage(page, query) {
  const filter = { state: query.state, function: query.function, tube: query.tube };
  let listing;
  let aimedAt = -Infinity;
  let isHeld = false;

  // Rows must not slide away from someone who is about to choose one.
  const isInUse = () => {
    const [list, selection] = [document.querySelector("#jobs tbody"), getSelection()];
    const isSelected = !selection.isCollapsed && list?.contains(selection.anchorNode);
    return Boolean(performance.now() - aimedAt < AIMING_MS || isSelected || list?.querySelector(":focus-visible"));
  };

  return {
    title: "Jobs",
    async load(isAsked) {
      const mustHold = () => Boolean(listing) && !isAsked && isInUse();
      const fresh = mustHold() ? listing : await get("jobs", query);
      isHeld = mustHold();
      if (!isHeld) listing = fresh;
    },
    draw() {
      const { counts, paused_tubes } = page.overview;
      const { jobs, next } = listing;
      const stateLink = (state) =>
        h("a", { key: state, href: jobsLink({ ...filter, state }), "aria-current": state === filter.state && "true" },
          capital(state ?? "all"), h("small", total(counts, { ...filter, state }).text));
      return [
        heading("Jobs", filterButtons(page, filter)),
        h("div.filters",
          h("nav.segments", { "aria-label": "State" }, [undefined, ...statesIn(counts, filter.state)].map(stateLink)),
          picker(filter, "function", names(counts, "function", [filter.function]), functionName),
          picker(filter, "tube", names(counts, "tube", [filter.tube, ...paused_tubes]).filter(Boolean), String)),
        card("jobs", null,
          h("div", { onpointermove: () => (aimedAt = performance.now()) },
            jobs.length ? table(COLUMNS, jobs.map((job) => row(page, job))) : empty("No jobs match."))),
        h("div.pager",
          h("span.quiet", isHeld ? "The list stands still while you use it." : "Unfinished jobs come first, newest first."),
          query.after && h("a.button", { id: "newest", href: jobsLink(filter) }, "Newest"),
          next && h("a.button", { id: "older", href: jobsLink({ ...filter, after: next }) }, "Older")),
      ];
    },
  };
}

function picker(filter, field, choices, label) {
  // The prefix tells the empty name from no choice.
  const onchange = ({ target: { value } }) =>
    (location.hash = jobsLink({ ...filter, [field]: value ? value.slice(1) : null }));
  const option = (name) => {
    const selected = name === filter[field];
    // A new element, since one that the user has picked no longer follows its attribute.
    const props = { key: `${selected} ${name}`, value: name == null ? "" : `=${name}`, selected };
    return h("option", props, name == null ? `Any ${field}` : label(name));
  };
  const real = choices.filter((name) => name !== OTHERS);
  return h("select", { id: field, "aria-label": capital(field), onchange }, [undefined, ...real].map(option));
}

function row(page, job) {
  const [event, time] = [["ended", job.ended_at], ["started", job.started_at], ["due", job.due_at], ["made", job.created_at]]
    .find(([, at]) => at);
  return h("tr", { key: job.id },
    h("th", { scope: "row" },
      h("a", { href: jobLink(job.id), title: job.id },
        h("bdi", functionName(job.function)), " ", h("span.id", `#${job.id.split("-")[1]}`))),
    h("td", badge(job.state)),
    h("td.tube", job.tube),
    h("td.number", { class: job.attempts ? "" : "zero" }, job.attempts),
    h("td.when", `${event} `, moment(time)),
    h("td.latest", latest(job)),
    h("td.actions", jobButtons(page, job)));
}

function latest(job) {
  const line = (kind, text) => text && h("div.clipped", { class: kind, title: text.slice(0, 500) }, text.slice(0, 200));
  if (job.state === "finished") return line("", job.name ?? (job.started_at && `took ${runTime(job)}`));
  const reason = job.abort_reason ?? job.cancellation?.reason;
  if (reason) return line("", reason);
  if (job.state === "running" && job.status) return progress(job.status) ?? line("", job.status.message);
  return line("error", job.errors.at(-1)) ?? line("", job.status?.message ?? job.name);
}
