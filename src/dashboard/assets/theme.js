// Light or dark: the system's choice, until the viewer makes another.

const KEY = "afterward-theme";
const root = document.documentElement;
const systemTheme = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

export const otherTheme = () => ((root.dataset.theme || systemTheme()) === "dark" ? "light" : "dark");

export function restoreTheme() {
  root.dataset.theme = stored((storage) => storage.getItem(KEY)) ?? "";
}

export function switchTheme() {
  root.dataset.theme = otherTheme() === systemTheme() ? "" : otherTheme();
  stored((storage) => storage.setItem(KEY, root.dataset.theme));
}

function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // A browser may forbid storage.
  }
}
