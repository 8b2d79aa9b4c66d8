// A week of bookings, and of the hours in which the cluster is on.
import { get } from "../api.js";
import { h } from "../dom.js";
import { HOUR, MINUTE, clock, count, foldHosts, isoDay, period, zoneName } from "../format.js";
import { card, heading, icon, iconButton, legend, table } from "../widgets.js";
import {
  bookingTitle,
  bookingWarning,
  mayCancel,
  nodeHours,
  releaseRule,
  showBooking,
  validBookings,
} from "./booking.js";
import { askToBook } from "./booking_form.js";

/** For so long, a user is told that their booking was released. */
const RELEASE_NEWS_DAYS = 7;

/**
 * By the calendar, since a day need not have 24 hours.
 * @param {Date} date
 * @param {number} days
 */
function dayAfter(date, days, hour = 0) {
  return new Date(
    date.getFullYear(),
    date.getMonth(),
    date.getDate() + days,
    0,
    Math.round(60 * hour),
  );
}

/**
 * When the clocks show this hour of the day, or jump past it.
 * @param {Date} date
 * @param {number} hour
 */
function timeAt(date, hour) {
  // Date puts a time that is skipped an hour later, and so after some that follow it.
  return new Date(Math.min(...[0, 0.5].map((more) => dayAfter(date, 0, hour + more).getTime())));
}

/**
 * Seven days from today, or from a whole number of weeks away.
 * @param {Page} page
 */
function firstDay(page) {
  const today = dayAfter(new Date(), 0);
  const away = Math.round(
    (Date.parse(`${page.get("week")}T00:00`) - today.getTime()) / (24 * HOUR),
  );
  return dayAfter(today, 7 * Math.floor((away || 0) / 7));
}

/**
 * The part of a span that lies in a day, in hours by the clock.
 * @param {Date} date
 * @param {number} from
 * @param {number} until
 */
function hoursIn(date, from, until) {
  /** @param {number} time */
  const hourOf = (time) =>
    time <= date.getTime()
      ? 0
      : time >= dayAfter(date, 1).getTime()
        ? 24
        : new Date(time).getHours() + new Date(time).getMinutes() / 60;
  const isWithin = until > date.getTime() && from < dayAfter(date, 1).getTime();
  return isWithin ? [{ first: hourOf(from), last: hourOf(until) }] : [];
}

/** @param {Date} date */
function shortDay(date) {
  return date.toLocaleDateString([], { day: "numeric", month: "short" });
}

/** @param {{first: number, last: number}} hours */
function spanStyle({ first, last }) {
  return `top: ${(100 * first) / 24}%; height: ${(100 * Math.max(0, last - first)) / 24}%`;
}

/**
 * Lays overlapping bookings side by side.
 * @param {Date} date
 * @param {Booking[]} bookings
 */
function inLanes(date, bookings) {
  let crowd = { ends: /** @type {number[]} */ ([]) };
  return bookings.flatMap((booking) =>
    hoursIn(date, Date.parse(booking.from), Date.parse(booking.until)).map((hours) => {
      if (crowd.ends.every((end) => end <= hours.first)) crowd = { ends: [] };
      const free = crowd.ends.findIndex((end) => end <= hours.first);
      const lane = free < 0 ? crowd.ends.length : free;
      crowd.ends[lane] = Math.max(hours.last, hours.first + 0.6);
      return { booking, hours, lane, crowd };
    }),
  );
}

/**
 * Whether it is among its owner's bookings: it has yet to end, or was released lately.
 * @param {Booking} booking
 */
function isListed({ state, until }) {
  if (state !== "released") return state === "upcoming" || state === "active";
  return new Date(until) > dayAfter(new Date(), -RELEASE_NEWS_DAYS);
}

/** @param {Page} page @returns {View} */
export function calendarView(page) {
  /** @type {{date: number, anchor: number, tip: number} | null} In half hours. */
  let drag = null;

  /**
   * What has passed is left out. With no end, it is for an hour.
   * @param {BookingList} list @param {Date} start @param {Date | null} end
   */
  function book(list, start, end = null) {
    const from = new Date(Math.max(start.getTime(), Math.ceil(Date.now() / MINUTE + 1) * MINUTE));
    askToBook(page, list, from, end && end > from ? end : new Date(from.getTime() + HOUR));
  }

  /**
   * A mouse drags over the time; a finger taps, since its drag scrolls.
   * @param {BookingList} list
   * @param {Date} date
   */
  function choosing(list, date) {
    /** @param {any} event */
    const slotAt = (event) => {
      const { top, height } = event.currentTarget.getBoundingClientRect();
      return Math.max(0, Math.min(47, Math.floor((48 * (event.clientY - top)) / height)));
    };
    return {
      onpointerdown(/** @type {any} */ event) {
        if (event.button !== 0 || event.target.closest("button")) return;
        drag = { date: date.getTime(), anchor: slotAt(event), tip: slotAt(event) };
        event.currentTarget.setPointerCapture(event.pointerId);
      },
      onpointermove(/** @type {any} */ event) {
        if (!drag || drag.tip === slotAt(event)) return;
        drag.tip = slotAt(event);
        page.redraw();
      },
      onpointercancel() {
        drag = null;
        page.redraw();
      },
      onclick() {
        if (!drag) return;
        const [first, last] = [drag.anchor, drag.tip].sort((a, b) => a - b);
        drag = null;
        page.redraw();
        const end = timeAt(date, (last + 1) / 2);
        if (end.getTime() < Date.now()) return;
        book(list, timeAt(date, first / 2), first === last ? null : end);
      },
    };
  }

  /** @param {Booking} booking */
  function whose({ user }) {
    if (!user) return "site";
    return user === page.session.user ? "mine" : "other";
  }

  /** @param {BookingList} list @param {Date} date */
  function column(list, date) {
    const bookings = list.bookings.filter((booking) => booking.state !== "cancelled");
    const [past] = hoursIn(date, 0, Date.now());
    const on = validBookings(list)
      .filter((booking) => list.off_unless_booked && booking.user)
      .flatMap((booking) =>
        hoursIn(
          date,
          Date.parse(booking.from) - 1000 * list.wake_ahead_s,
          Date.parse(booking.until),
        ),
      );
    const chosen = drag?.date === date.getTime() && {
      first: Math.min(drag.anchor, drag.tip) / 2,
      last: (Math.max(drag.anchor, drag.tip) + 1) / 2,
    };
    return h(
      "div.day",
      { key: isoDay(date), ...(list.may_book ? choosing(list, date) : {}) },
      on.map((hours) => h("i.on", { style: spanStyle(hours) })),
      past && h("i.past", { class: past.last < 24 && "until-now", style: spanStyle(past) }),
      inLanes(date, bookings).map(({ booking, hours, lane, crowd }) => {
        const isReleased = booking.state === "released";
        const when = period(booking.from, booking.until);
        const title = `${bookingTitle(booking)}, ${when}${isReleased ? ", released" : ""}`;
        return h(
          "button.booking",
          {
            key: `${booking.id} ${booking.from}`,
            title,
            "aria-label": title,
            "data-whose": whose(booking),
            "data-released": isReleased,
            "data-tall": hours.last - hours.first >= 2,
            style: `${spanStyle(hours)}; --lane: ${lane}; --lanes: ${crowd.ends.length}`,
            onclick: () => showBooking(page, list, booking),
          },
          h("b.name", {}, bookingTitle(booking)),
          hours.last - hours.first >= 1.4 &&
            h("span", {}, `${clock(booking.from)}–${clock(booking.until)}`),
          hours.last - hours.first >= 2 && h("span", {}, count(booking.nodes.length, "node")),
          hours.last - hours.first >= 2.6 &&
            booking.user !== bookingTitle(booking) &&
            h("span", {}, booking.user),
        );
      }),
      chosen &&
        h(
          "div.chosen",
          { style: spanStyle(chosen) },
          `${clock(timeAt(date, chosen.first))} – ${clock(timeAt(date, chosen.last))}`,
        ),
    );
  }

  /** @param {BookingList} list */
  function ownBookings(list) {
    const own = list.bookings.filter((one) => one.user === page.session.user && isListed(one));
    return (
      own.length > 0 &&
      card(
        "Your bookings",
        null,
        table(
          ["What.title", "When", "Nodes.text", ".text", ".action"],
          own.map((booking) => ({
            key: booking.id ?? 0,
            cells: [
              h("b.name", {}, bookingTitle(booking)),
              period(booking.from, booking.until),
              h("span.mono", {}, foldHosts(booking.nodes)),
              bookingWarning(list, booking) && h("span.caution", {}, bookingWarning(list, booking)),
              mayCancel(page, booking) &&
                iconButton("close", `Cancel ${bookingTitle(booking)}`, () =>
                  showBooking(page, list, booking),
                ),
            ],
          })),
        ),
        releaseRule(list) && h("footer", {}, releaseRule(list)),
      )
    );
  }

  /** @param {BookingList} list @param {Date} first */
  function draw(list, first) {
    const dates = [0, 1, 2, 3, 4, 5, 6].map((days) => dayAfter(first, days));
    const zone = zoneName();
    const turnTo = (/** @type {string} */ week) => {
      page.set("week", week);
      page.reload();
    };
    const nextHour = dayAfter(new Date(), 0, new Date().getHours() + 1);
    return [
      heading(
        "Calendar",
        [
          list.off_unless_booked
            ? "The cluster is on only in booked time."
            : "The cluster takes jobs at all hours.",
          !list.may_book
            ? " You cannot book time on it."
            : list.node_hours_left !== null &&
              ` You have ${nodeHours(list.node_hours_left)} left to book.`,
        ],
        list.may_book &&
          h(
            "button.primary",
            { onclick: () => book(list, first > nextHour ? dayAfter(first, 0, 9) : nextHour) },
            icon("add"),
            "Book time",
          ),
      ),
      card(
        [`${shortDay(first)} – ${shortDay(dates[6])}`],
        h(
          "div.tools",
          {},
          iconButton("back", "The week before", () => turnTo(isoDay(dayAfter(first, -7)))),
          h("button", { onclick: () => turnTo("") }, "Today"),
          iconButton("forward", "The week after", () => turnTo(isoDay(dayAfter(first, 7)))),
        ),
        h(
          "div.week",
          { "data-off": list.off_unless_booked, "data-bookable": list.may_book },
          h("span"),
          dates.map((date) =>
            h(
              "h3",
              { "aria-current": isoDay(date) === isoDay(new Date()) ? "date" : null },
              date.toLocaleDateString([], { weekday: "short" }),
              h("b", {}, date.getDate()),
            ),
          ),
          h(
            "div.hours",
            { "aria-hidden": true },
            Array.from({ length: 12 }, (_, i) =>
              h("span", {}, `${String(2 * i).padStart(2, "0")}:00`),
            ),
          ),
          dates.map((date) => column(list, date)),
        ),
        h(
          "div.spread",
          {},
          legend([
            [h("i.swatch", { "data-whose": "mine" }), "yours"],
            [h("i.swatch", { "data-whose": "other" }), "others'"],
            [h("i.swatch", { "data-whose": "site" }), "maintenance"],
            [h("i.swatch", { "data-released": true }), "released"],
            list.off_unless_booked
              ? [h("i.swatch.off"), "the cluster is off"]
              : [h("i.swatch.on"), "open to all jobs"],
          ]),
          h(
            "p.small.body",
            {},
            `Times are in ${zone}`,
            list.time_zone && list.time_zone !== zone && `; the cluster's are in ${list.time_zone}`,
            ".",
          ),
        ),
      ),
      ownBookings(list),
    ];
  }

  return {
    title: "Calendar",
    period_s: 10,
    async load() {
      const first = firstDay(page);
      const lately = dayAfter(new Date(), -RELEASE_NEWS_DAYS);
      const from = (first < lately ? first : lately).toISOString();
      const list = await get("bookings", { from });
      return () => draw(list, first);
    },
  };
}
