// Nodes down the side and time across: what runs, what is planned, and what is booked.
import { get } from "../api.js";
import { h } from "../dom.js";
import {
  DAY,
  HOUR,
  MINUTE,
  clock,
  count,
  foldHosts,
  jobLabel,
  moment,
  period,
  sum,
} from "../format.js";
import { choice, dealShades, empty, heading, legend, shadeOf } from "../widgets.js";
import { bookingTitle, validBookings } from "./booking.js";

const SPANS = [1, 6, 24, 72, 168].map((hours) => hours * HOUR);
const PAST = 1 / 8;
const HEIGHT_PX = 640;
const TALLEST_ROW_PX = 160;
const LOWEST_ROW_PX = 3;
const LABEL_PX = 15;
const MOST_BLOCKS = 3000;
const SLACK = 1e-6;

/** The plan may be a moment older than the rest, and a job must not seem to overlap the next. */
const SLACK_MS = 5000;

/**
 * @typedef {{top: number, bottom: number}} Band Its unit is one node's row.
 * @typedef {{from: number, until: number}} Span
 */

/**
 * What the bands leave free of a node's row.
 * @param {number} row @param {Band[]} bands
 */
function gapsIn(row, bands) {
  /** @type {Band[]} */
  const gaps = [];
  let top = row;
  for (const band of [...[...bands].sort((a, b) => a.top - b.top), { top: row + 1, bottom: 0 }]) {
    if (band.top > top + SLACK) gaps.push({ top, bottom: band.top });
    top = Math.max(top, band.bottom);
  }
  return gaps;
}

/**
 * Takes `height` of a node's row for a span of time: in one band if there is room for one. Where
 * there is too little, as before a preemption, it covers the jobs that would stay the longest.
 * @param {(Band & Span)[]} taken @param {number} row @param {Span} span @param {number} height
 */
function takeRoom(taken, row, span, height) {
  const inTheWay = taken
    .filter(({ from, until }) => from < span.until && until > span.from)
    .sort((a, b) => a.until - b.until || 0);
  let gaps = gapsIn(row, inTheWay);
  while (sum(gaps, (gap) => gap.bottom - gap.top) < height - SLACK && inTheWay.pop())
    gaps = gapsIn(row, inTheWay);
  const whole = gaps.find((gap) => gap.bottom - gap.top >= height - SLACK);
  const bands = [];
  let left = height;
  for (const gap of whole ? [whole] : gaps) {
    const part = Math.min(left, gap.bottom - gap.top);
    if (part > SLACK) bands.push({ top: gap.top, bottom: gap.top + part });
    left -= part;
  }
  taken.push(...bands.map((band) => ({ ...band, ...span })));
  return bands;
}

/**
 * Merges the bands that touch.
 * @param {Band[]} bands
 */
function joined(bands) {
  /** @type {Band[]} */
  const all = [];
  for (const band of bands.sort((a, b) => a.top - b.top)) {
    const last = all[all.length - 1];
    if (last && band.top - last.bottom < SLACK) last.bottom = band.bottom;
    else all.push({ ...band });
  }
  return all;
}

/** @param {Overview} overview */
function tenancies({ started, planned, now }) {
  return [
    ...started.map((job) => {
      const from = Date.parse(job.started ?? now);
      const left = 1000 * ((job.time_limit_s ?? Infinity) - job.elapsed_s);
      return { job, allocation: job.seats, from, until: Date.parse(now) + Math.max(left, 0) };
    }),
    ...planned.map((job) => ({
      job,
      allocation: job.seats,
      from: Date.parse(job.expected_start),
      until: job.expected_end ? Date.parse(job.expected_end) : Infinity,
    })),
  ];
}

/**
 * Round times of the local clock.
 * @param {Span} window
 */
function ticksIn({ from, until }) {
  const most = Math.max(3, Math.min(12, innerWidth / 110));
  const step =
    [10, 20, 30, 60, 120, 180, 360, 720, 1440, 2880, 4320].find(
      (minutes) => (until - from) / (minutes * MINUTE) <= most,
    ) ?? 4320;
  const ticks = [];
  for (let minutes = 0; ; minutes += step) {
    const tick = new Date(from).setHours(0, minutes, 0, 0);
    if (tick > until - (until - from) / 30) return ticks;
    if (tick > from) ticks.push(tick);
  }
}

/** @param {Overview} overview @param {Booking[]} bookings @param {number} chosenSpan */
function chart(overview, bookings, chosenSpan) {
  const { nodes } = overview;
  const now = Date.parse(overview.now);
  const jobs = tenancies(overview);
  const lastEnd = Math.max(
    now,
    ...jobs.map(({ from, until }) => (until < Infinity ? until : from)),
  );
  const span =
    chosenSpan || Math.min(7 * DAY, Math.max(HOUR, (1.04 * (lastEnd - now)) / (1 - PAST)));
  const shown = { from: now - PAST * span, until: now + (1 - PAST) * span };
  const rowPx = Math.max(LOWEST_ROW_PX, Math.min(TALLEST_ROW_PX, HEIGHT_PX / nodes.length));
  const rowOf = new Map(nodes.map((node, row) => [node.name, row]));

  /** @param {number} time */
  const x = (time) => 100 * Math.max(0, Math.min(1, (time - shown.from) / span));
  /** @param {Span} time @param {Band} band */
  const box = ({ from, until }, { top, bottom }) =>
    `left: ${x(from)}%; width: ${x(until) - x(from)}%; ` +
    `top: ${top * rowPx}px; height: ${(bottom - top) * rowPx}px`;
  /** @param {Span} time */
  const isShown = ({ from, until }) => from < shown.until && until > shown.from;
  /** @param {Band} band */
  const pixels = ({ top, bottom }) => (bottom - top) * rowPx;
  /** @param {string[]} names */
  const rowsOf = (names) =>
    joined(
      names.flatMap((name) => rowOf.get(name) ?? []).map((row) => ({ top: row, bottom: row + 1 })),
    );

  /** @type {(Band & Span)[][]} */
  const taken = nodes.map(() => []);
  const visible = jobs.filter(isShown);
  const largest = new Set(
    [...visible].sort((a, b) => b.job.cpus_asked - a.job.cpus_asked).slice(0, MOST_BLOCKS),
  );
  const blocks = visible
    .filter((one) => largest.has(one))
    .map(({ job, allocation, from, until }) => {
      const held = { from: from + SLACK_MS, until: until - SLACK_MS };
      const bands = joined(
        allocation.flatMap(({ node, cpus }) => {
          const row = rowOf.get(node);
          return row === undefined
            ? []
            : takeRoom(taken[row], row, held, Math.min(1, cpus / nodes[row].cpus));
        }),
      );
      const given = sum(allocation, (part) => part.cpus);
      const title =
        `${job.name}, job ${jobLabel(job)} of ${job.user}: ${count(given, "CPU")} on ` +
        `${foldHosts(allocation.map((part) => part.node))}, ` +
        `${moment(from)} to ${until < Infinity ? moment(until) : "no limit"}`;
      // A name starts clear of the line for now, if that leaves it room.
      const gone = (x(now) - x(from)) / (x(until) - x(from));
      const indent = gone > 0 && gone < 0.5 ? 100 * gone : 0;
      return bands.map((band, i) =>
        h(
          "a.block",
          {
            key: `${job.id} ${i}`,
            href: `#/jobs/${job.id}`,
            title,
            "aria-label": title,
            tabindex: i === 0 ? null : -1,
            "data-planned": job.state === "pending",
            class: pixels(band) < 6 && "thin",
            style: `${box({ from, until }, band)}; --shade: ${shadeOf(job)}`,
          },
          pixels(band) >= LABEL_PX &&
            h(
              "span",
              { style: `margin-left: ${indent}%` },
              h("b.name", {}, job.name),
              ` ${job.user}`,
            ),
        ),
      );
    });

  const booked = bookings.map((booking) => {
    const time = { from: Date.parse(booking.from), until: Date.parse(booking.until) };
    return (
      isShown(time) &&
      rowsOf(booking.nodes).map((band) =>
        h(
          "div.reserved",
          {
            style: box(time, band),
            title: `${bookingTitle(booking)}, ${period(time.from, time.until)}`,
          },
          pixels(band) >= LABEL_PX && bookingTitle(booking),
        ),
      )
    );
  });
  const closed = ["drained", "down"].map((state) =>
    rowsOf(nodes.filter((node) => node.state === state).map((node) => node.name)).map((band) =>
      h(
        "div.closed",
        { "data-state": state, style: box({ from: now, until: Infinity }, band) },
        pixels(band) >= LABEL_PX && h("b", {}, state),
      ),
    ),
  );

  const unplanned =
    sum(overview.queues, (queue) => queue.pending) -
    visible.filter(({ job }) => job.state === "pending").length;
  const ticks = ticksIn(shown);
  const labelEvery = Math.ceil(LABEL_PX / rowPx);
  return h(
    "div.timeline",
    { style: `--row: ${rowPx * labelEvery}px` },
    h(
      "div.axis",
      {},
      ticks
        .filter((tick) => Math.abs(x(tick) - x(now)) * innerWidth > 5200)
        .map((tick) =>
          h(
            "span",
            { style: `left: ${x(tick)}%` },
            clock(tick) === "00:00"
              ? h("b", {}, new Date(tick).toLocaleDateString([], { weekday: "short" }))
              : clock(tick),
          ),
        ),
      h("span.now-label", { style: `left: ${x(now)}%` }, "now"),
    ),
    h(
      "div.names",
      {},
      nodes
        .filter((_, row) => row % labelEvery === 0)
        .map(({ name, state }) => h("span", { "data-state": state }, name)),
    ),
    h(
      "div.plot",
      { style: `height: ${rowPx * nodes.length}px` },
      ticks.map((tick) => h("i.tick", { style: `left: ${x(tick)}%` })),
      booked,
      blocks,
      closed,
      h("i.now", { style: `left: ${x(now)}%` }),
    ),
    visible.length > MOST_BLOCKS &&
      h("p.small", {}, `${count(visible.length - MOST_BLOCKS, "small job")} left out.`),
    unplanned > 0 &&
      h("p.small", {}, `Not drawn: ${count(unplanned, "job")} with no expected start by then.`),
  );
}

/** @param {Page} page @returns {View} */
export function timelineView(page) {
  /** @param {Overview} overview @param {Booking[]} bookings */
  const draw = (overview, bookings) => [
    heading(
      "Timeline",
      "What happens if every job runs to its limit, and no other is submitted.",
      choice(page, "hours", "How much time to show", [
        ["", "Fit"],
        ...SPANS.map(
          (span) =>
            /** @type {[string, string]} */ ([
              String(span / HOUR),
              span > DAY ? `${span / DAY}d` : `${span / HOUR}h`,
            ]),
        ),
      ]),
    ),
    h(
      "section.card",
      {},
      overview.nodes.length
        ? chart(
            overview,
            bookings,
            SPANS.find((span) => span === HOUR * Number(page.get("hours"))) ?? 0,
          )
        : empty("There are no nodes."),
      legend([
        [h("i.swatch.long.rainbow"), "running"],
        [h("i.swatch.planned"), "planned"],
        [h("i.swatch.reserved"), "booked, or maintenance"],
        [h("i.swatch.closed", { "data-state": "drained" }), "drained"],
        [h("i.swatch.closed", { "data-state": "down" }), "down"],
      ]),
    ),
  ];
  return {
    title: "Timeline",
    period_s: 5,
    async load() {
      const [from, until] = [-DAY, 7 * DAY].map((ahead) =>
        new Date(Date.now() + ahead).toISOString(),
      );
      const [overview, list] = await Promise.all([
        get("overview"),
        get("bookings", { from, until }),
      ]);
      dealShades(overview);
      return () => draw(overview, validBookings(list));
    },
  };
}
