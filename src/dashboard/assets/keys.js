// Keyboard shortcuts. Each only saves some presses of Tab.

import { isDialogOpen } from "./dialog.js";

const SHORTCUTS = {
  1: () => (location.hash = "#/"),
  2: () => (location.hash = "#/jobs"),
  3: () => (location.hash = "#/schedules"),
  "/": () => document.querySelector("#find").focus(),
  j: () => stepThroughRows(1),
  k: () => stepThroughRows(-1),
};

export function onShortcut(event) {
  const isTyping = event.target.matches("input, select");
  if (isTyping || isDialogOpen() || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!Object.hasOwn(SHORTCUTS, event.key)) return;
  event.preventDefault();
  SHORTCUTS[event.key]();
}

function stepThroughRows(step) {
  const rows = [...document.querySelectorAll("tbody tr:has(a)")];
  const place = rows.indexOf(document.activeElement.closest("tr"));
  rows[Math.max(0, place + step)]?.querySelector("a").focus();
}
