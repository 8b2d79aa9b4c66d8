// The nodes, drawn in as much detail as their number allows.
import { h } from "../dom.js";
import { sum } from "../format.js";
import { icon, legend, shadeOf } from "../widgets.js";

const MOST_TILES = 128;
const MOST_CORE_CELLS = 4096;
const COOL_C = 30;
const HOT_C = 95;

/** @typedef {{job: StartedJob, cpus: number}} Tenant */

/** @param {Overview} overview @returns {Map<string, Tenant[]>} */
export function tenantsByNode(overview) {
  /** @type {Map<string, Tenant[]>} */
  const tenants = new Map(overview.nodes.map((node) => [node.name, []]));
  for (const job of overview.started) {
    for (const { node, cpus } of job.seats) tenants.get(node)?.push({ job, cpus });
  }
  return tenants;
}

/**
 * Its checks that warn or fail, the worst first.
 * @param {ClusterNode} node
 */
export function complaintsOf(node) {
  return ["failing", "warning"].flatMap((bad) =>
    node.checks.filter(({ status }) => status === bad),
  );
}

/**
 * From blue to red, by way of sand.
 * @param {number | null} celsius
 */
function heat(celsius) {
  if (celsius === null) return "var(--free)";
  const part = Math.max(0, Math.min(1, (celsius - COOL_C) / (HOT_C - COOL_C)));
  const [end, weight] = part < 0.5 ? ["--cool", 1 - 2 * part] : ["--hot", 2 * part - 1];
  return `color-mix(in oklab, var(${end}) ${Math.round(100 * weight)}%, var(--mild))`;
}

/** @param {ClusterNode} node */
function describe(node) {
  return [
    `${node.name}: ${node.state}`,
    `${node.cpus_used} of ${node.cpus} CPUs`,
    node.temperature_c !== null && `${Math.round(node.temperature_c)} °C`,
    node.reason,
    complaintsOf(node)[0]?.message,
  ]
    .filter(Boolean)
    .join(", ");
}

/**
 * One stop for the Tab key, and arrows within.
 * @param {KeyboardEvent} event
 */
function moveFocus(event) {
  const map = /** @type {HTMLElement} */ (event.currentTarget);
  const tiles = /** @type {HTMLElement[]} */ ([...map.children]);
  const across = getComputedStyle(map).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  if (!step) return;
  event.preventDefault();
  tiles[tiles.indexOf(/** @type {HTMLElement} */ (event.target)) + step]?.focus();
}

/**
 * @param {Overview} overview @param {Page} page
 * @param {number | null} litJob If set, the cores of other jobs are dimmed.
 */
export function nodeMap(overview, page, litJob) {
  const { nodes } = overview;
  const tenants = tenantsByNode(overview);
  const byHeat = page.get("colour") === "heat";
  const isDense = nodes.length > MOST_TILES;
  const hasCells = !isDense && sum(nodes, (node) => node.cpus) <= MOST_CORE_CELLS;
  const chosen = nodes.find((node) => node.name === page.get("node"));

  /** @param {StartedJob} job */
  const paint = (job) =>
    `background: ${shadeOf(job)}; opacity: ${litJob === null || litJob === job.id ? 1 : 0.18}`;

  /** @param {ClusterNode} node */
  function cores(node) {
    if (byHeat) return h("span.fill", { style: `background: ${heat(node.temperature_c)}` });
    const own = tenants.get(node.name) ?? [];
    if (!hasCells) {
      return h(
        "span.fill",
        {},
        own.map(({ job, cpus }) =>
          h("i", { style: `flex-basis: ${(100 * cpus) / node.cpus}%; ${paint(job)}` }),
        ),
      );
    }
    const taken = own.flatMap(({ job, cpus }) => Array(cpus).fill(paint(job)));
    const across = Math.min(node.cpus, node.cpus > 32 ? 16 : node.cpus > 8 ? 8 : 4);
    return h(
      "span.cores",
      { style: `--across: ${across}` },
      Array.from({ length: node.cpus }, (_, i) => h("i", { style: taken[i] })),
    );
  }

  /** @param {ClusterNode} node */
  function tile(node) {
    const health = complaintsOf(node)[0]?.status;
    const isOpen = node.state === "idle" || node.state === "busy";
    return h(
      "button.node",
      {
        key: node.name,
        "data-state": node.state,
        "data-health": health,
        title: describe(node),
        "aria-label": describe(node),
        "aria-pressed": node === chosen,
        tabindex: node === (chosen ?? nodes[0]) ? 0 : -1,
        onclick: () => {
          page.set("node", node === chosen ? "" : node.name);
          page.redraw();
        },
      },
      !isDense &&
        h(
          "span.label",
          {},
          h("span.name", {}, node.name),
          health && icon("warning"),
          isOpen
            ? h(
                "span.note",
                {},
                node.temperature_c !== null && `${Math.round(node.temperature_c)}°`,
              )
            : h("span.note.state", {}, node.state),
        ),
      cores(node),
    );
  }

  /** @param {string} state @returns {[Shape, string]} */
  const stateKey = (state) => [h("i.swatch.vacant", { "data-state": state }), state];
  const scale = "linear-gradient(90deg, var(--cool), var(--mild), var(--hot))";
  return [
    h(
      "div.map",
      { class: isDense && "dense", role: "group", "aria-label": "Nodes", onkeydown: moveFocus },
      nodes.map(tile),
    ),
    legend(
      byHeat
        ? [
            [h("i.swatch.long", { style: `--shade: ${scale}` }), `${COOL_C} to ${HOT_C} °C`],
            [h("i.swatch.vacant"), "no reading"],
          ]
        : [
            [h("i.swatch.long.rainbow"), "a colour for each job"],
            [h("i.swatch.vacant"), "free"],
            ...["drained", "down", "off", "booting"]
              .filter((state) => nodes.some((node) => node.state === state))
              .map(stateKey),
          ],
    ),
  ];
}
