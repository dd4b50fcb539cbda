// The schedules, soonest first.

import { get } from "./api.js";
import { h } from "./dom.js";
import { date, secondsUntil } from "./format.js";
import { badge, card, empty, heading, moment, table } from "./parts.js";
import { jobsLink } from "./route.js";

/** A tick that is being served is a little late too. */
const GRACE_SECONDS = 10;

export function schedulesPage() {
  let schedules;
  return {
    title: "Schedules",
    async load() {
      ({ schedules } = await get("schedules"));
      schedules.sort((one, other) => Date.parse(one.next_at) - Date.parse(other.next_at));
    },
    draw() {
      const columns = ["Name", "Next run", "Function", "Timing", "Next run at"];
      return [
        heading("Schedules"),
        card("schedules", null, schedules.length ? table(columns, schedules.map(row)) : empty("There are no schedules.")),
        schedules.some(isOverdue) && h("p.quiet", "No process is serving a schedule that is overdue."),
      ];
    },
  };
}

const isOverdue = (schedule) => secondsUntil(schedule.next_at) < -GRACE_SECONDS;

function row(schedule) {
  return h("tr", { key: schedule.name },
    h("th", { scope: "row" }, schedule.name),
    h("td", moment(schedule.next_at), isOverdue(schedule) && badge("overdue")),
    h("td", h("a", { href: jobsLink({ function: schedule.function }) }, schedule.function)),
    h("td", h("code", schedule.timing)),
    h("td.quiet", date(schedule.next_at)));
}
