// The operations log: what has happened to the machines, and what was done about it.
import { get } from "../api.js";
import { h } from "../dom.js";
import { clock, day, foldHosts, moment, sentence } from "../format.js";
import { card, choice, empty, heading, searchBox } from "../widgets.js";

const PAGE_ENTRIES = 100;

/** A filter can match little, so one load gives up after so many pages. */
const MOST_PAGES = 20;

/** @param {LogEntry[]} events */
export function eventList(events, isBrief = false) {
  return h(
    "ol.events",
    { class: isBrief && "brief" },
    events.map((event) =>
      h(
        "li",
        { key: event.id, "data-state": event.level },
        h("time", { datetime: event.time }, isBrief ? moment(event.time) : clock(event.time, true)),
        h(
          "span.pill",
          { "data-state": event.level },
          event.level === "info" ? "" : `${event.level}: `,
          event.topic,
        ),
        h(
          "p",
          {},
          event.nodes.length
            ? [h("b", {}, foldHosts(event.nodes)), `: ${event.text}`]
            : sentence(event.text),
          event.by && h("span.muted", {}, ` (${event.by})`),
        ),
      ),
    ),
  );
}

/** @param {Page} page @returns {View} */
export function eventsView(page) {
  let wanted = PAGE_ENTRIES;

  /** @param {EventPage} log */
  function draw({ events, more_before: more }) {
    const days = [...new Set(events.map((event) => day(event.time)))];
    const isFiltered = page.get("level") || page.get("node");
    return [
      heading(
        "Operations log",
        "What has happened to the machines, and what was done about it.",
        searchBox(page, "node", "A node's name", page.reload),
        choice(
          page,
          "level",
          "Least level",
          [
            ["", "All"],
            ["warning", "Warnings"],
            ["alert", "Alerts"],
          ],
          page.reload,
        ),
      ),
      days.map((one) => card(one, null, eventList(events.filter(({ time }) => day(time) === one)))),
      !events.length &&
        h("section.card", {}, empty(isFiltered ? "No entry matches." : "Nothing has been logged.")),
      more &&
        h(
          "p.centred",
          {},
          h(
            "button",
            {
              onclick: () => {
                wanted += PAGE_ENTRIES;
                page.reload();
              },
            },
            "Show older entries",
          ),
        ),
    ];
  }

  return {
    title: "Operations log",
    period_s: 5,
    async load() {
      /** @type {EventPage} */
      const log = { events: [], more_before: null };
      for (let pages = 0; pages < (MOST_PAGES * wanted) / PAGE_ENTRIES; ++pages) {
        /** @type {EventPage} */
        const part = await get("events", {
          last: Math.min(1000, wanted - log.events.length),
          before: log.more_before,
          level: page.get("level"),
          node: page.get("node").trim(),
        });
        log.events.push(...part.events);
        log.more_before = part.more_before;
        if (!log.more_before || log.events.length >= wanted) break;
      }
      return () => draw(log);
    },
  };
}
