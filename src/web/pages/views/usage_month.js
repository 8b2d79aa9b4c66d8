// One month's usage, by group and by user, in figures that add up.
import { h } from "../dom.js";
import { amount, count, sum, whole } from "../format.js";
import { card, empty, swatch, table } from "../widgets.js";

const FIRST_USERS = 50;

/** A part is counted in tenths of a percent. */
const PARTS = 1000;

/**
 * Hours and parts are whole numbers of the last digit that is shown, so their sums are exact.
 * @typedef {{group: string, user: string, jobs: number, hours: number, parts: number}} Line
 */

/**
 * Rounds each value so that they come to `total`. Those with the largest remainders go up.
 * @param {number[]} values @param {number} total
 */
function roundTo(values, total) {
  const rounded = values.map(Math.floor);
  const order = [...values.keys()].sort((a, b) => (values[b] % 1) - (values[a] % 1));
  for (const i of order.slice(0, total - sum(rounded, Number))) ++rounded[i];
  return rounded;
}

/**
 * Rounds the groups to the total, and then each group's users to their group.
 * @param {MonthlyUsage[][]} groups @param {number} scale Digits for each CPU-hour.
 */
function roundGroups(groups, scale) {
  const exact = groups.map((rows) => rows.map((row) => scale * row.cpu_hours));
  const totals = exact.map((values) => sum(values, Number));
  return roundTo(totals, Math.round(sum(totals, Number))).flatMap((total, i) =>
    roundTo(exact[i], total),
  );
}

/** @template {{group: string}} T @param {T[]} rows */
function byGroup(rows) {
  const names = [...new Set(rows.map((row) => row.group))];
  return names.map((name) => rows.filter((row) => row.group === name));
}

/**
 * The largest first.
 * @param {MonthlyUsage[]} rows @param {number} decimals
 * @returns {Line[]}
 */
function roundedLines(rows, decimals) {
  const groups = byGroup([...rows].sort((a, b) => b.cpu_hours - a.cpu_hours));
  const hours = roundGroups(groups, 10 ** decimals);
  const parts = roundGroups(groups, PARTS / (sum(rows, (row) => row.cpu_hours) || 1));
  return groups
    .flat()
    .map(({ group, user, jobs }, i) => ({ group, user, jobs, hours: hours[i], parts: parts[i] }))
    .sort((a, b) => b.hours - a.hours);
}

/** @param {number} digits @param {number} decimals */
function fixed(digits, decimals) {
  return (digits / 10 ** decimals).toLocaleString([], {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
  });
}

/**
 * Whether the user's or the group's name has the text of the page's filter.
 * @param {Page} page @param {{group: string, user: string | null}} row
 */
export function isFound(page, { group, user }) {
  const text = page.get("find").trim().toLowerCase();
  return [group || "everyone", user ?? ""].some((name) => name.toLowerCase().includes(text));
}

/**
 * @param {Page} page @param {UsageReport} report @param {string} month @param {string} title
 * @param {(group: string) => string} colourOf
 */
export function monthCards(page, { usage, energy }, month, title, colourOf) {
  const rows = usage.filter((row) => row.month === month);
  const total = sum(rows, (row) => row.cpu_hours);
  const decimals = total >= 100 ? 1 : total >= 1 ? 2 : 4;
  const all = roundedLines(rows, decimals);
  const found = all.filter((line) => isFound(page, line));
  const listed = page.get("users") === "all" ? found : found.slice(0, FIRST_USERS);
  const others = found.slice(listed.length);
  const saving = energy.find((one) => one.month === month);

  const hoursOf = (/** @type {Line[]} */ lines) => sum(lines, (line) => line.hours);
  const figureColumns = ["Jobs.number", "CPU-hours.number", "Part.number"];
  /** @param {Line[]} lines */
  const figures = (lines) => [
    whole(sum(lines, (line) => line.jobs)),
    fixed(hoursOf(lines), decimals),
    `${fixed(sum(lines, (line) => line.parts), 1)}%`,
  ];
  /** @param {string} group */
  const groupName = (group) => [swatch(colourOf(group)), " ", group || "everyone"];

  const groupRows = byGroup(found)
    .sort((a, b) => hoursOf(b) - hoursOf(a))
    .map((lines) => ({
      key: `group ${lines[0].group}`,
      cells: [h("b", {}, groupName(lines[0].group)), whole(lines.length), ...figures(lines)],
    }));
  const totalRow = {
    key: "total",
    props: { class: "total" },
    cells: [
      found.length < all.length ? "Found" : "In all",
      whole(new Set(found.map((line) => line.user)).size),
      ...figures(found),
    ],
  };
  const userRows = listed.map((line) => ({
    key: `user ${line.group} ${line.user}`,
    cells: [h("b", {}, line.user), groupName(line.group), ...figures([line])],
  }));
  const showAll = () => {
    page.set("users", "all");
    page.redraw();
  };
  const otherRow = {
    key: "others",
    cells: [
      h("button.link", { onclick: showAll }, `Show ${count(others.length, "other")}`),
      null,
      ...figures(others),
    ],
  };

  return h(
    "div.stack.month-tables",
    {},
    card(
      [`${title}, by group`],
      null,
      found.length
        ? table(["Group.title", "Users.number", ...figureColumns], [...groupRows, totalRow])
        : empty(all.length ? "No user or group matches." : "No job ran."),
      saving &&
        h(
          "footer",
          {},
          `Nodes were switched off for ${amount(saving.node_hours_off)} node-hours`,
          saving.kwh_saved > 0 && `, which saved ${amount(saving.kwh_saved)} kWh`,
          ".",
        ),
    ),
    found.length > 0 &&
      card(
        [`${title}, by user`],
        null,
        table(
          ["User.title", "Group", ...figureColumns],
          others.length ? [...userRows, otherRow] : userRows,
        ),
      ),
  );
}
