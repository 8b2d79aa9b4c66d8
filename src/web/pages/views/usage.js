// Who has used the cluster, beside who is meant to.
import { get } from "../api.js";
import { h } from "../dom.js";
import { amount, day, percent, sum } from "../format.js";
import { card, empty, heading, legend, meter, searchBox, shade, swatch } from "../widgets.js";
import { isFound, monthCards } from "./usage_month.js";

const MONTHS = 12;

/** @param {string} month "2031-03" @param {Intl.DateTimeFormatOptions} style */
function monthName(month, style = { month: "long", year: "numeric" }) {
  return new Date(`${month}-15T12:00`).toLocaleDateString([], style);
}

/**
 * The year that ends with `last`.
 * @param {string} last
 */
function yearTo(last) {
  const [year, month] = last.split("-").map(Number);
  return Array.from({ length: MONTHS }, (_, i) =>
    new Date(Date.UTC(year, month - MONTHS + i)).toISOString().slice(0, 7),
  );
}

/**
 * The group, its parent, and so on to the top.
 * @param {ShareUsage[]} shares
 * @returns {(group: string) => string[]}
 */
function lineages(shares) {
  const parents = new Map(shares.map((one) => [one.group, one.parent]));
  return (group) => {
    const lineage = [group];
    for (let above = parents.get(group); above; above = parents.get(above)) lineage.push(above);
    return lineage;
  };
}

/**
 * The groups that the search finds, with those above and beneath them.
 * @param {Page} page @param {ShareUsage[]} shares
 */
function foundGroups(page, shares) {
  const lineage = lineages(shares);
  const isNamed = (/** @type {string} */ group) => isFound(page, { group, user: null });
  const found = shares.filter((one) => isFound(page, one) || lineage(one.group).some(isNamed));
  return { found, groups: new Set(found.flatMap((one) => lineage(one.group))) };
}

/** @param {ShareUsage} usage @param {number} depth Of its group. @param {string} colour */
function shareRow({ group, user, usage_fraction: used, share_fraction: share }, depth, colour) {
  const lean = used > 1.1 * share ? "over" : used < 0.9 * share ? "under" : "even";
  return h(
    "li",
    {
      key: `${group} ${user}`,
      class: user ? "member" : depth ? "subgroup" : "group",
      style: `--depth: ${depth + (user ? 1 : 0)}`,
    },
    h("span.name", { title: user ?? group }, user ?? (group || "everyone")),
    h("div.against", {}, meter(used, colour), h("i.mark", { style: `left: ${100 * share}%` })),
    h("span.number", {}, percent(used), h("span.muted", {}, ` / ${percent(share)}`)),
    h("span.pill", { "data-state": lean }, lean),
  );
}

/** @param {Page} page @param {UsageReport} report @param {(group: string) => string} colourOf */
function sharesCard(page, { shares: all, fair_share: isFair }, colourOf) {
  // A user is measured against their group, so it stays above them.
  const { found, groups } = foundGroups(page, all);
  const users = new Set(found);
  const shares = all.filter((one) => (one.user ? users.has(one) : groups.has(one.group)));
  const lineage = lineages(all);
  return card(
    "Usage against shares",
    null,
    h(
      "p.body.muted",
      {},
      "Recent usage, in which older hours count for less. ",
      "Each group or user is measured against the group above it, or else the cluster. ",
      isFair ? "Those under their share go first." : "This cluster does not order jobs by it.",
    ),
    shares.length
      ? h(
          "ul.shares",
          {},
          shares.map((one) => shareRow(one, lineage(one.group).length - 1, colourOf(one.group))),
        )
      : empty(all.length ? "No user or group matches." : "No job has run yet."),
    legend([
      [h("i.swatch.long.rainbow"), "used"],
      [h("i.mark"), "share"],
    ]),
  );
}

/** @param {Budget} budget @param {string} colour */
function budgetRow({ group, hours, used, committed, left, renews }, colour) {
  const width = (/** @type {number} */ part) => `width: ${100 * Math.min(1, part / hours || 0)}%`;
  return h(
    "li",
    {},
    h("span.name", {}, group),
    h("span.number", {}, amount(left), h("span.muted", {}, ` of ${amount(hours)} left`)),
    h(
      "div.meter",
      {},
      h("i", { style: `${width(used)}; background: ${colour}` }),
      h("i.committed", { style: `${width(committed)}; background: ${colour}` }),
    ),
    h(
      "span.muted.detail",
      {},
      `${amount(used)} used, and ${amount(committed)} set aside for running jobs. `,
      renews ? `Renewed on ${day(renews)}.` : "Never renewed.",
    ),
  );
}

/** @param {Page} page @param {UsageReport} report @param {(group: string) => string} colourOf */
function budgetsCard(page, { shares, budgets }, colourOf) {
  const { groups } = foundGroups(page, shares);
  const shown = budgets.filter((one) => groups.has(one.group));
  if (!shown.length) return null;
  return card(
    "Budgets",
    null,
    h("p.body.muted", {}, "In billed hours. A group's subgroups draw on its budget too."),
    h(
      "ul.budgets",
      {},
      shown.map((one) => budgetRow(one, colourOf(one.group))),
    ),
  );
}

/**
 * @param {Page} page @param {MonthlyUsage[]} rows @param {string[]} months @param {string} chosen
 * @param {(group: string) => string} colourOf
 */
function monthsCard(page, rows, months, chosen, colourOf) {
  /** @param {string} month @param {string} [group] */
  const hours = (month, group) =>
    sum(
      rows.filter((row) => row.month === month && row.group === (group ?? row.group)),
      (row) => row.cpu_hours,
    );
  const groups = [
    ...new Set(rows.filter((row) => months.includes(row.month)).map((row) => row.group)),
  ].sort();
  const most = Math.max(...months.map((month) => hours(month))) || 1;
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  const step = unit * ([1, 2, 2.5, 5].find((factor) => 4 * factor * unit >= most) ?? 10);
  return card(
    "CPU-hours by month",
    null,
    h(
      "div.columns",
      {},
      h(
        "div.scale",
        { "aria-hidden": true },
        [4, 3, 2, 1, 0].map((steps) =>
          h(
            "span",
            {},
            (steps * step).toLocaleString([], { notation: "compact", maximumSignificantDigits: 3 }),
          ),
        ),
      ),
      months.map((month) => {
        const title = `${monthName(month)}: ${amount(hours(month))} CPU-hours`;
        return h(
          "button.month",
          {
            title,
            "aria-label": title,
            "aria-pressed": month === chosen,
            onclick: () => {
              page.set("month", month);
              page.redraw();
            },
          },
          h(
            "span.pile",
            {},
            groups.map((group) =>
              h("i", {
                style:
                  `height: ${(25 * hours(month, group)) / step}%; ` +
                  `background: ${colourOf(group)}`,
              }),
            ),
          ),
          monthName(month, { month: innerWidth < 560 ? "narrow" : "short" }),
        );
      }),
    ),
    legend(groups.map((group) => [swatch(colourOf(group)), group || "everyone"])),
  );
}

/** @param {Page} page @returns {View} */
export function usageView(page) {
  /** @param {UsageReport} report */
  function draw(report) {
    const groups = [...new Set([...report.shares, ...report.usage].map((one) => one.group))].sort();
    const colourOf = (/** @type {string} */ group) => shade(groups.indexOf(group));
    const known = [report.this_month, ...report.usage.map((row) => row.month)].sort();
    const found = report.usage.filter((row) => isFound(page, row));
    const months = yearTo(known[known.length - 1]);
    const chosen = months.find((month) => month === page.get("month")) ?? months[MONTHS - 1];
    return [
      heading(
        "Usage",
        [
          "CPUs held, times hours. Running jobs count up to now. ",
          `A job is split at the month's end in ${report.time_zone ?? "the cluster's time zone"}.`,
        ],
        searchBox(page, "find", "A user or a group"),
      ),
      h(
        "div.pair",
        {},
        h(
          "div.stack",
          {},
          monthsCard(page, found, months, chosen, colourOf),
          monthCards(page, report, chosen, monthName(chosen), colourOf),
        ),
        h("div.stack", {}, budgetsCard(page, report, colourOf), sharesCard(page, report, colourOf)),
      ),
    ];
  }

  return {
    title: "Usage",
    period_s: 30,
    async load() {
      const report = await get("usage");
      return () => draw(report);
    },
  };
}
