// The bar at the top of every page.

import { h } from "./dom.js";
import { jobLink } from "./route.js";
import { otherTheme, switchTheme } from "./theme.js";

const SECTIONS = [["", "Overview"], ["jobs", "Jobs"], ["schedules", "Schedules"]];

export function header(page, { section, isLive, hasProblem, onToggleLive }) {
  const link = ([name, title]) => h("a", { href: `#/${name}`, "aria-current": name === section && "page" }, title);
  const onTheme = () => {
    switchTheme();
    page.redraw();
  };
  const [kind, label] = !isLive ? ["aborted", "Frozen"] : hasProblem ? ["buried", "Retrying"] : ["finished", "Live"];
  return [
    h("span.brand", "afterward"),
    h("nav", { "aria-label": "Sections" }, SECTIONS.map(link)),
    h("div.controls",
      page.overview?.read_only && h("span.badge.aborted", "Read-only"),
      h("input", { id: "find", type: "search", placeholder: "Find a job by id", "aria-label": "Find a job by id", onkeydown: find }),
      h("button.label", { id: "live", class: kind, title: isLive ? "Stop refreshing" : "Refresh again", onclick: onToggleLive }, label),
      h("button", { id: "theme", title: `Switch to the ${otherTheme()} theme`, onclick: onTheme }, otherTheme() === "dark" ? "Dark" : "Light")),
  ];
}

function find({ key, target }) {
  if (key !== "Enter" || !target.value.trim()) return;
  location.hash = jobLink(target.value.trim());
  target.value = "";
}
