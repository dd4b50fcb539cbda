// Questions, the progress of long work, and word of how it went.

import { h, render } from "./dom.js";

const TOAST_MS = 6000;
const dialog = document.querySelector("dialog");
const toast = document.querySelector("#toast");
let toastTimer;
let onDismiss = () => {};

// Escape is answered here, since the `close` event comes late, and may then find the next dialog.
dialog.addEventListener("cancel", () => dismiss());

export const isDialogOpen = () => dialog.open;
export const closeDialog = () => dialog.close();

export function dismiss() {
  dialog.close();
  onDismiss();
}

function show(title, content, buttons) {
  render(dialog, h("h2", { id: "dialog-title" }, title), content, h("div.controls", { key: "buttons" }, buttons));
  if (!dialog.open) dialog.showModal();
}

/** The focus starts on the harmless answer. */
export function confirm({ title, content, label, isDestructive }) {
  return new Promise((resolve) => {
    onDismiss = () => resolve(false);
    const accept = () => {
      dialog.close();
      resolve(true);
    };
    show(title, content, [
      h("button", { id: "dismiss", autofocus: true, onclick: dismiss }, "Go back"),
      h("button.solid", { id: "confirm", class: isDestructive ? "danger" : "", onclick: accept }, label),
    ]);
  });
}

export function showProgress(title, text, onStop) {
  onDismiss = onStop;
  const content = [h("progress", { "aria-label": title }), h("p", { role: "status" }, text)];
  show(title, content, h("button", { id: "stop", autofocus: true, onclick: dismiss }, "Stop"));
}

/** A failure stays until it is closed. */
export function tell(text, isFailure = false) {
  const close = () => render(toast);
  clearTimeout(toastTimer);
  if (!isFailure) toastTimer = setTimeout(close, TOAST_MS);
  const button = h("button", { onclick: close }, "Close");
  render(toast, h("div", { class: isFailure ? "failure" : "" }, h("span", text), button));
}
