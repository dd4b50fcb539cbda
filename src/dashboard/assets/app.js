// Picks the view for the address, and keeps it fresh. A view has a `title`, a `load` and a `draw`.

import { get } from "./api.js";
import { dismiss, isDialogOpen } from "./dialog.js";
import { h, render } from "./dom.js";
import { capital, clock, date, setClock } from "./format.js";
import { header } from "./header.js";
import { jobPage } from "./job.js";
import { jobsPage } from "./jobs.js";
import { onShortcut } from "./keys.js";
import { overviewPage } from "./overview.js";
import { empty } from "./parts.js";
import { currentRoute, forgetToken } from "./route.js";
import { schedulesPage } from "./schedules.js";
import { restoreTheme } from "./theme.js";

const POLL_MS = 2000;
const main = document.querySelector("main");

/** What views share. */
const page = { overview: null, redraw, refresh: () => refresh(true), leaveFor };

let route, view, loadedAt, problem, timer;
let isLive = true;
let latestRefresh = 0;

function viewOf({ section, id, query }) {
  if (section === "jobs") return id ? jobPage(page, id) : jobsPage(page, query);
  return section === "schedules" ? schedulesPage() : overviewPage(page, query);
}

function navigate() {
  const before = route;
  route = currentRoute();
  [view, loadedAt, problem] = [viewOf(route), null, null];
  document.title = `${view.title} · afterward`;
  if (isDialogOpen()) dismiss();
  // Within one kind of page the old content stays until the new comes, and so does the focus.
  const isElsewhere = before?.section !== route.section || before.id !== route.id;
  if (isElsewhere) render(main, empty("Loading…"));
  if (before && isElsewhere) main.focus({ preventScroll: true });
  if (before && (isElsewhere || before.query.after !== route.query.after)) scrollTo(0, 0);
  // Its buttons are for the old filter.
  main.setAttribute("aria-busy", "true");
  redraw();
  refresh(true);
}

/** For a page that is gone, and so must not stay in the history or be refreshed again. */
function leaveFor(link) {
  history.replaceState(null, "", link);
  navigate();
}

/** `isAsked` is false for one that only the timer wants. */
async function refresh(isAsked) {
  clearTimeout(timer);
  const own = ++latestRefresh;
  const [overview, content] = await Promise.allSettled([get("overview"), view.load(isAsked)]);
  if (own !== latestRefresh) return;
  timer = setTimeout(poll, POLL_MS);

  if (overview.value) {
    page.overview = overview.value;
    setClock(page.overview.now);
  }
  problem = overview.reason ?? content.reason;
  if (content.status === "fulfilled" && page.overview) loadedAt = Date.now();
  else if (!loadedAt) render(main);
  main.removeAttribute("aria-busy");
  redraw();
}

function poll() {
  if (isLive && !document.hidden && !isDialogOpen()) refresh(false);
  else timer = setTimeout(poll, POLL_MS);
}

function toggleLive() {
  isLive = !isLive;
  redraw();
  if (isLive) refresh(true);
}

function redraw() {
  const state = { section: route.section, isLive, hasProblem: Boolean(problem), onToggleLive: toggleLive };
  render(document.querySelector("header"), header(page, state));
  render(document.querySelector("#alerts"), warning());
  if (loadedAt) render(main, view.draw());
}

function warning() {
  const outage = page.overview?.health?.outage;
  const show = (text, note) => h("p", { id: "problem" }, h("strong", text), note && h("span", note));
  if (problem) return show(capital(problem.message), loadedAt && `What you see is from ${clock(loadedAt)}.`);
  return outage && show(`The database has been failing since ${date(outage.since)}.`, outage.cause);
}

function holdWhileBusy(event) {
  if (main.hasAttribute("aria-busy") && event.target.closest("[data-action]")) event.stopPropagation();
}

forgetToken();
restoreTheme();
addEventListener("hashchange", navigate);
addEventListener("keydown", onShortcut);
main.addEventListener("click", holdWhileBusy, { capture: true });
document.addEventListener("visibilitychange", () => isLive && !document.hidden && refresh(false));
document.querySelector("#skip").addEventListener("click", () => main.focus());
navigate();
