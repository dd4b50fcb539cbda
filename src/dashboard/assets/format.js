// Numbers, times and JSON as people read them.

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long" });

let skew = 0;

/** Ages go by the server's clock, since the browser's may be wrong. */
export function setClock(serverTime) {
  skew = Date.parse(serverTime) - Date.now();
}

export const secondsUntil = (time) => (Date.parse(time) - Date.now() - skew) / 1000;
export const number = (value) => NUMBER.format(value);
export const short = (value) => (value < 1000 ? number(value) : SHORT.format(value));
export const clock = (time) => CLOCK.format(new Date(time));
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const functionName = (name) => name || "(plain job)";

export function date(time) {
  return Number.isNaN(Date.parse(time)) ? time : DATE.format(new Date(time));
}

export function duration(seconds) {
  if (seconds === 0) return "0";
  if (seconds < 0.9995) return `${Number((seconds * 1000).toPrecision(3))} ms`;
  if (seconds < 59.95) return `${Number(seconds.toFixed(1))} s`;
  const whole = Math.round(seconds);
  const [size, unit, smallSize, smallUnit] =
    whole < 3600 ? [60, "min", 1, "s"] : whole < 86400 ? [3600, "h", 60, "min"] : [86400, "d", 3600, "h"];
  const rest = Math.floor((whole % size) / smallSize);
  return `${number(Math.floor(whole / size))} ${unit}${rest ? ` ${rest} ${smallUnit}` : ""}`;
}

export function relative(time) {
  const seconds = Math.round(secondsUntil(time));
  if (Number.isNaN(seconds)) return time;
  if (seconds === 0) return "now";
  return seconds > 0 ? `in ${duration(seconds)}` : `${duration(-seconds)} ago`;
}

/** Works on the text, since parsing would round large numbers. Anything but JSON is left as it is. */
export function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.min(depth, 20))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") {
      depth += 1;
      return token + line();
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return line() + token;
    }
    if (token === ",") return token + line();
    return token === ":" ? ": " : token.trim();
  });
}
