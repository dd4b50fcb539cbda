// A job's channels, one of which is followed as it grows.

import { get, jobPath } from "./api.js";
import { h } from "./dom.js";
import { clock, date, number } from "./format.js";
import { card, empty } from "./parts.js";

const PAGE = 1000;
const PAGES_AT_ONCE = 10;
const KEPT = 2000;

export function channelReader(page, id) {
  let channels = [];
  let open = null;

  return {
    async load(names) {
      channels = names;
      if (!names.length) return;
      open ??= { channel: names[0], messages: [], read: 0 };
      const own = open;
      for (let pages = 0; pages < PAGES_AT_ONCE; pages += 1) {
        const after = own.messages.at(-1)?.id;
        const { messages } = await get(jobPath(id, "/messages"), { channel: own.channel, after });
        // Another refresh may have read the same ones meanwhile.
        if (after !== own.messages.at(-1)?.id) return;
        own.messages = [...own.messages, ...messages].slice(-KEPT);
        own.read += messages.length;
        if (messages.length < PAGE) return;
      }
    },
    draw() {
      if (!open) return card("channels", "Channels", empty("It has posted no messages."));
      const tab = (channel) => {
        const onclick = () => {
          open = { channel, messages: [], read: 0 };
          page.refresh();
        };
        return h("button", { key: channel, "aria-pressed": String(channel === open.channel), onclick }, channel);
      };
      const line = ({ id: key, at, text }) => h("div", { key }, h("time", { title: date(at) }, clock(at)), h("span", text));
      keepAtEnd();
      return card("channels", "Channels",
        h("div.segments", channels.map(tab)),
        open.read > KEPT && h("p.quiet", `The last ${number(KEPT)} of the ${number(open.read)} read so far.`),
        h("div.log", { key: open.channel, role: "log", tabindex: 0, "aria-label": open.channel }, open.messages.map(line)));
    },
  };
}

/** Scrolls once the new lines are in, unless the reader has scrolled back. */
function keepAtEnd() {
  const before = document.querySelector(".log");
  const wasAtEnd = before && before.scrollHeight - before.scrollTop - before.clientHeight < 8;
  queueMicrotask(() => {
    const log = document.querySelector(".log");
    if (log && (wasAtEnd || log !== before)) log.scrollTop = log.scrollHeight;
  });
}
