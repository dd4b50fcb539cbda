// The buttons that change a job, all jobs of a filter, or a tube.

import { jobPath, post } from "./api.js";
import { isFinal, total } from "./counts.js";
import { closeDialog, confirm, showProgress, tell } from "./dialog.js";
import { h } from "./dom.js";
import { capital, functionName, plural } from "./format.js";
import { facts } from "./parts.js";

const ACTIONS = [
  {
    name: "kick", label: "Kick", done: "Kicked", allows: (state) => state === "buried",
    effect: "A buried job becomes ready, with all of its retries.",
  },
  {
    name: "run-now", label: "Run now", done: "Hastened", allows: (state) => state === "waiting",
    effect: "A waiting job becomes ready, unless a key holds it back.",
  },
  {
    name: "cancel", label: "Cancel", done: "Cancelled", allows: (state) => !isFinal(state), isDestructive: true,
    effect: "A running job is asked to stop, and any other unfinished job is aborted. This cannot be undone.",
  },
  {
    name: "delete", label: "Delete", done: "Deleted", allows: (state) => !["running", "created"].includes(state),
    isDestructive: true,
    effect: "A job that is not running is removed, with its messages and result. This cannot be undone.",
  },
];

function button(page, { name, label, isDestructive }, description, work) {
  if (page.overview.read_only) return null;
  const onclick = async (event) => {
    if (event.detail > 1) return; // The second half of a double click.
    await work().catch((error) => tell(capital(error.message), true));
    page.refresh();
  };
  const props = { key: name, "data-action": name, "aria-label": description, onclick };
  return h("button", { ...props, class: isDestructive ? "danger" : "" }, label);
}

export function jobButtons(page, job, onDeleted) {
  return ACTIONS.filter((action) => action.allows(job.state)).map((action) =>
    button(page, action, `${action.label}: job ${job.id}`, async () => {
      const content = [facts([["Function", functionName(job.function)], ["Id", job.id]]), h("p", action.effect)];
      const question = { ...action, title: `${action.label} this job?`, label: `${action.label} job`, content };
      if (action.isDestructive && !(await confirm(question))) return;
      await post(jobPath(job.id, `/${action.name}`));
      const isRequest = action.name === "cancel" && job.state === "running";
      tell(isRequest ? "Asked the job to stop." : `${action.done} the job.`);
      if (action.name === "delete") onDeleted?.();
    }),
  );
}

export function filterButtons(page, filter) {
  return ACTIONS.filter((action) => !filter.state || action.allows(filter.state)).map((action) => {
    const label = action.name === "run-now" ? "Run all now" : `${action.label} all`;
    return button(page, { ...action, label }, null, async () => {
      const allowed = page.overview.counts.filter((group) => action.allows(group.state));
      const scope = facts([
        ["State", filter.state ?? "Any that allows it"],
        ["Function", filter.function == null ? "Any" : functionName(filter.function)],
        ["Tube", filter.tube ?? "Any"],
        ["Jobs at last count", total(allowed, filter).text],
      ]);
      const content = [h("p", "This covers every page of the filter."), scope, h("p", action.effect)];
      if (await confirm({ ...action, title: `${label}?`, label, content })) await applyToAll(action, label, filter);
    });
  });
}

/** The server does a page at a time, so that no request is long and the work can be stopped. */
async function applyToAll(action, title, filter) {
  let [changed, skipped, after, isStopped] = [0, 0, null, false];
  const summary = () =>
    `${action.done} ${plural(changed, "job")}${skipped ? `, and skipped ${plural(skipped, "job")}` : ""}.`;
  try {
    do {
      showProgress(title, summary(), () => (isStopped = true));
      const applied = await post(`actions/${action.name}`, { ...filter, after });
      changed += applied.changed;
      skipped += applied.skipped;
      after = applied.next;
    } while (after && !isStopped);
    tell(after ? `Stopped. ${summary()}` : summary());
  } catch (error) {
    tell(`${summary()} Then it failed, perhaps after changing more: ${error.message}`, true);
  } finally {
    if (!isStopped) closeDialog();
  }
}

export function tubeButton(page, tube) {
  const isPaused = page.overview.paused_tubes.includes(tube);
  const [name, label, done] = isPaused ? ["resume", "Resume", "Resumed"] : ["pause", "Pause", "Paused"];
  // One name for both, so that the button keeps the focus.
  return button(page, { name: "pause-or-resume", label }, `${label} ${tube}`, async () => {
    const content = h("p", "No worker starts its jobs until it is resumed. Those that are running go on.");
    if (!isPaused && !(await confirm({ title: `Pause ${tube}?`, label, content }))) return;
    await post(`tubes/${name}`, { tube });
    tell(`${done} ${tube}.`);
  });
}
