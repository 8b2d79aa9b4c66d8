// The front page: how full the cluster is, a map of its nodes, and what needs a look.
import { get } from "../api.js";
import { h } from "../dom.js";
import { amount, count, percent, sentence, sum, whole } from "../format.js";
import {
  card,
  choice,
  dealShades,
  empty,
  facts,
  iconButton,
  jobLink,
  meter,
  pill,
} from "../widgets.js";
import { attentionCard } from "./attention.js";
import { eventList } from "./events.js";
import { startedTable, waitingTable } from "./job_tables.js";
import { complaintsOf, nodeMap, tenantsByNode } from "./node_map.js";

const ROWS = 8;

/** @param {string} name @param {Child} value @param {Child} beside @param {Child} below */
function figure(name, value, beside, below) {
  return h(
    "section.card.figure",
    {},
    h("h2", {}, name),
    h("p", {}, h("b", {}, value), h("span.muted", {}, beside)),
    below,
  );
}

/** @param {[string, number][]} parts Each state, with how many are in it. */
function stateBar(parts) {
  const present = parts.filter(([, number]) => number > 0);
  return [
    h(
      "div.meter.parts",
      {},
      present.map(([state, number]) => h("i", { "data-state": state, style: `flex: ${number}` })),
    ),
    h(
      "p.small",
      {},
      present.map(([state, number]) => `${whole(number)}\u00a0${state}`).join(" · "),
    ),
  ];
}

/** @param {Overview} overview */
function figures({ nodes, queues, started }) {
  const cpus = sum(nodes, (node) => node.cpus);
  const used = sum(nodes, (node) => node.cpus_used);
  const gpus = sum(nodes, (node) => node.gpus);
  const open = nodes.filter(({ state }) => state === "idle" || state === "busy");
  const pending = sum(queues, (queue) => queue.pending);
  const suspended = started.filter(({ state }) => state === "suspended").length;
  const [hottest] = nodes
    .filter((node) => node.temperature_c !== null)
    .sort((a, b) => Number(b.temperature_c) - Number(a.temperature_c));
  const checks = nodes.flatMap((node) => node.checks);
  const passed = sum(nodes, (node) => node.checks_passed);
  const unhealthy = nodes.filter((node) => complaintsOf(node).length).length;
  return h(
    "div.figures",
    {},
    figure("CPUs in use", percent(used / (cpus || 1)), `${whole(used)} of ${whole(cpus)}`, [
      meter(used / cpus),
      h(
        "p.small",
        {},
        `${whole(sum(open, (node) => node.cpus - node.cpus_used))} free`,
        gpus > 0 && ` · ${sum(nodes, (node) => node.gpus_used)} of ${gpus} GPUs in use`,
      ),
    ]),
    figure(
      "Nodes in service",
      whole(open.length),
      `of ${whole(nodes.length)}`,
      stateBar(
        ["busy", "idle", "booting", "off", "drained", "down"].map((state) => [
          state,
          nodes.filter((node) => node.state === state).length,
        ]),
      ),
    ),
    figure(
      "Jobs running",
      whole(started.length - suspended),
      started.length > 0 && `for ${count(new Set(started.map((job) => job.user)).size, "user")}`,
      stateBar([
        ["running", started.length - suspended],
        ["suspended", suspended],
        ["pending", pending],
      ]),
    ),
    figure(
      "Health checks",
      unhealthy ? `${whole(unhealthy)} unhealthy` : passed ? "Good" : "Unknown",
      hottest && `hottest ${Math.round(Number(hottest.temperature_c))} °C`,
      stateBar(
        ["ok", "pending", "unknown", "warning", "failing"].map((state) => [
          state,
          state === "ok" ? passed : checks.filter(({ status }) => status === state).length,
        ]),
      ),
    ),
  );
}

/** @param {Page} page @param {string} name */
function choose(page, name) {
  page.set("node", name);
  page.redraw();
}

/** @param {Page} page @param {Overview} overview @param {ClusterNode} node */
function nodeCard(page, overview, node) {
  const tenants = tenantsByNode(overview).get(node.name) ?? [];
  const unheard = node.checks.filter(({ status }) => status === "unknown" || status === "pending");
  return card(
    [node.name, pill(node.state)],
    iconButton("close", "Close", () => choose(page, "")),
    node.reason && h("p.body", {}, sentence(node.reason)),
    facts([
      ["CPUs", `${node.cpus_used} of ${node.cpus}`],
      ["Memory", `${amount(node.memory_used_mib / 1024)} of ${amount(node.memory_mib / 1024)} GiB`],
      ["Load", node.load?.toFixed(1)],
      [
        "Free memory",
        node.memory_free_mib !== null && `${amount(node.memory_free_mib / 1024)} GiB`,
      ],
      ["GPUs", node.gpus > 0 && `${node.gpus_used} of ${node.gpus}`],
      ["Temperature", node.temperature_c !== null && `${Math.round(node.temperature_c)} °C`],
      ["Queues", node.queues.join(", ")],
      ["Features", node.features.join(", ")],
      ["Muster", node.version],
      ["Checks", `${node.checks_passed} of ${node.checks_passed + node.checks.length} pass`],
      ["No result from", unheard.map((check) => check.name).join(", ")],
    ]),
    h(
      "ul.rows",
      {},
      complaintsOf(node).map((check) =>
        h(
          "li",
          {},
          h("div.spread", {}, h("b", {}, check.name), pill(check.status)),
          h("p.muted", {}, check.message),
        ),
      ),
      tenants.map(({ job, cpus }) =>
        h("li.spread", { key: job.id }, jobLink(job), h("span.muted", {}, count(cpus, "CPU"))),
      ),
      h(
        "li",
        {},
        h("a", { href: `#/events?node=${encodeURIComponent(node.name)}` }, "Its history"),
      ),
    ),
  );
}

/** @param {Page} page @returns {View} */
export function clusterView(page) {
  /** @type {number | null} */
  let litJob = null;

  /** @param {StartedJob} job */
  const lightsMap = (job) => ({
    onmouseenter: () => {
      litJob = job.id;
      page.redraw();
    },
    onmouseleave: () => {
      litJob = null;
      page.redraw();
    },
  });

  /** @param {Overview} overview @param {LogEntry[]} events */
  function draw(overview, events) {
    const { nodes, started, waiting } = overview;
    const chosen = nodes.find((node) => node.name === page.get("node"));
    const largest = [...started].sort((a, b) => b.cpus_asked - a.cpus_asked).slice(0, ROWS);
    const lit = largest.some((job) => job.id === litJob) ? litJob : null;
    const all = h("a", { href: "#/jobs" }, "All jobs");
    return [
      h("h1.unseen", {}, "Cluster"),
      figures(overview),
      h(
        "div.with-side",
        {},
        h(
          "div.stack",
          {},
          card(
            "Nodes",
            choice(page, "colour", "Colour by", [
              ["", "Jobs"],
              ["heat", "Temperature"],
            ]),
            nodeMap(overview, page, lit),
          ),
          h(
            "div.pair",
            {},
            card(
              "Running",
              all,
              started.length ? startedTable(page, largest, lightsMap) : empty("No job is running."),
            ),
            card(
              "Up next",
              all,
              waiting.length
                ? waitingTable(page, waiting.slice(0, ROWS), overview.now, true)
                : empty("No job is waiting."),
            ),
          ),
        ),
        h(
          "div.stack",
          { class: chosen && "has-node" },
          chosen ? nodeCard(page, overview, chosen) : attentionCard(page, nodes, choose),
          card(
            "Lately",
            h("a", { href: "#/events" }, "The log"),
            events.length ? eventList(events, true) : empty("Nothing has been logged."),
          ),
        ),
      ),
    ];
  }

  return {
    title: "Cluster",
    period_s: 2,
    async load() {
      const [overview, log] = await Promise.all([get("overview"), get("events", { last: 6 })]);
      dealShades(overview);
      return () => draw(overview, log.events);
    },
  };
}
