// The operations log: what has happened to the machines, and what was done about it.
import { Refusal, get } from "../api.js";
import { h } from "../dom.js";
import { clock, day, foldHosts, isoDay, moment, sentence } from "../format.js";
import { card, choice, empty, heading, searchBox } from "../widgets.js";

const PAGE_ENTRIES = 100;

/** A filter can match little, so one load gives up after so many pages. */
const MOST_PAGES = 20;

/** @param {string} date "2031-03-09" */
function dayName(date) {
  return day(`${date}T12:00`, true);
}

/**
 * A note that was dated with a day alone has no time of day.
 * @param {LogEntry} event @param {boolean} isBrief
 */
function timeOf(event, isBrief) {
  if (event.day) return isBrief && dayName(event.day);
  return isBrief ? moment(event.time) : clock(event.time, true);
}

/** @param {LogEntry[]} events */
export function eventList(events, isBrief = false) {
  return h(
    "ol.events",
    { class: isBrief && "brief" },
    events.map((event) =>
      h(
        "li",
        { key: event.id, "data-state": event.level },
        h("time", { datetime: event.day ?? event.time }, timeOf(event, isBrief)),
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

/** @param {LogEntry[]} events In order of time. */
function dayCards(events) {
  /** @type {Map<string, LogEntry[]>} */
  const byDay = new Map();
  for (const event of events) {
    const date = event.day ?? isoDay(new Date(event.time));
    if (!byDay.get(date)?.push(event)) byDay.set(date, [event]);
  }
  return [...byDay]
    .sort(([a], [b]) => b.localeCompare(a))
    .map(([date, entries]) => card(dayName(date), null, eventList(entries)));
}

/** @param {Page} page @returns {View} */
export function eventsView(page) {
  let wanted = PAGE_ENTRIES;

  function filters() {
    return {
      level: page.get("level"),
      node: page.get("node").trim(),
      search: page.get("search").trim(),
    };
  }

  /** @param {boolean} hasMore */
  function whyEmpty(hasMore) {
    if (hasMore) return "None of the latest entries matches.";
    const isFiltered = Object.values(filters()).some(Boolean);
    return isFiltered ? "No entry matches." : "Nothing has been logged.";
  }

  async function read() {
    const asked = filters();
    /** @type {EventPage} */
    const log = { events: [], more_before: null };
    for (let pages = 0; pages < (MOST_PAGES * wanted) / PAGE_ENTRIES; ++pages) {
      /** @type {EventPage} */
      const part = await get("events", {
        ...asked,
        by_time: true,
        last: Math.min(1000, wanted - log.events.length),
        before: log.more_before,
      });
      log.events.push(...part.events);
      log.more_before = part.more_before;
      // Each key that is typed starts a load, which makes this one useless.
      const isOutdated = JSON.stringify(asked) !== JSON.stringify(filters());
      if (!log.more_before || log.events.length >= wanted || isOutdated) break;
    }
    return log;
  }

  /** @param {EventPage} log @param {string} hint Why a filter cannot be used. */
  function draw({ events, more_before: more }, hint = "") {
    return [
      heading(
        "Operations log",
        "What has happened to the machines, and what was done about it.",
        searchBox(page, "search", "Search", page.reload),
        searchBox(page, "node", "Nodes, as n[1-3]", page.reload),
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
      dayCards(events),
      !events.length && h("section.card", {}, empty(hint || whyEmpty(more !== null))),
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
      try {
        const log = await read();
        return () => draw(log);
      } catch (error) {
        // A list such as "n[1-" is only half typed, and is no fault of the server.
        if (!(error instanceof Refusal) || error.status !== 400) throw error;
        const hint = error.message;
        return () => draw({ events: [], more_before: null }, `${sentence(hint)}.`);
      }
    },
  };
}
