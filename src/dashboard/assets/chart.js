// A chart of one value over time. Only the plot is SVG, so it can stretch and the labels do not.

import { h } from "./dom.js";
import { clock } from "./format.js";

/** `points` are `{ at, value }`, where a null value is a gap. `least` is the lowest top of the scale. */
export function chart({ title, kind, summary, note, points, tick, describe, least, cursor, onCursor }) {
  const last = points.length - 1;
  const top = roundedUp(Math.max(least, ...points.map((point) => point.value ?? 0)));
  const x = (index) => (100 * index) / last;
  const y = (value) => 100 - (100 * value) / top;
  const stretches = unbroken(points).map((indexes) => ({
    line: indexes.map((index) => `${x(index).toFixed(2)},${y(points[index].value).toFixed(2)}`).join("L"),
    from: x(indexes[0]),
    to: x(indexes.at(-1)),
  }));

  const index = cursor ?? last;
  const { at, value } = points[index];
  const reading = value == null ? "none" : describe(value);
  const moveTo = (place) => onCursor(Math.max(0, Math.min(last, Math.round(place))));
  const onpointer = ({ currentTarget, clientX }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    moveTo((last * (clientX - left)) / width);
  };
  const onkeydown = (event) => {
    const place = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: last }[event.key];
    if (place === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    moveTo(place);
  };
  const plot = {
    tabindex: 0, role: "slider", "aria-label": title, "aria-valuemin": 0, "aria-valuemax": last,
    "aria-valuenow": index, "aria-valuetext": `${reading} at ${clock(at)}`,
    onkeydown, onpointermove: onpointer, onpointerdown: onpointer,
    onpointerleave: () => onCursor(null), onblur: () => onCursor(null),
  };

  return h("section.card.chart", { class: kind },
    h("h2", title),
    h("p.figure",
      h("strong", cursor == null ? summary : reading),
      h("span", cursor == null ? note : `at ${clock(at)}`)),
    h("div.axes",
      h("div.y", [top, top / 2, 0].map((level) => h("span", tick(level)))),
      h("div.plot", plot,
        h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
          [0, 50, 100].map((level) => h("line", { x1: 0, x2: 100, y1: level, y2: level })),
          h("path.area", { d: stretches.map(({ line, from, to }) => `M${from},100L${line}L${to},100Z`).join("") }),
          // The empty last segment makes a dot of a lone point.
          h("path.line", { d: stretches.map(({ line }) => `M${line}h0`).join("") })),
        cursor != null && h("div.cursor", { style: { left: `${x(index)}%` } },
          value != null && h("span", { style: { top: `${y(value)}%` } }))),
      h("div.x", [0, Math.round(last / 2), last].map((place) => h("span", clock(points[place].at))))));
}

/** To a number whose half is round too. */
function roundedUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 6, 8].find((factor) => factor * power >= value) ?? 10);
}

/** The indexes of each run of points between gaps. */
function unbroken(points) {
  const runs = [[]];
  points.forEach(({ value }, index) => (value == null ? runs.push([]) : runs.at(-1).push(index)));
  return runs.filter((run) => run.length);
}
