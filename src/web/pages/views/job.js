// One job: why it is as it is, what it asked for, what has happened to it, and its output.
import { get, messageOf } from "../api.js";
import { h } from "../dom.js";
import {
  bytes,
  count,
  duration,
  foldHosts,
  jobLabel,
  moment,
  percent,
  sentence,
} from "../format.js";
import { card, empty, facts, heading, meter, pill, shadeOf, toast } from "../widgets.js";
import { askToCancel, askToCancelArray, isOwn } from "./cancel.js";
import { arrayCard } from "./job_array.js";
import { jobLog } from "./job_log.js";
import { usageCard } from "./job_usage.js";

const MOST_AWAITED = 40;

/** @param {string} title @param {Child[]} lines */
function part(title, lines, selector = "ul.plain-list") {
  return (
    lines.length > 0 &&
    h(
      "div.part",
      {},
      h("h3", {}, title),
      h(
        selector,
        {},
        lines.map((line) => h("li", {}, line)),
      ),
    )
  );
}

/** @param {string} frame "#0 solve at solve.c:30" */
function stackFrame(frame) {
  const [, depth, name, place] = frame.match(/^(#\d+ )?(.*?)( (?:at|in) \S+)?$/s) ?? [];
  return [h("span.muted", {}, depth), h("b", {}, name), place];
}

/** @param {string[]} names @returns {Child[]} */
function awaited(names) {
  const links = names
    .slice(0, MOST_AWAITED)
    .map((name) => h("a", { href: `#/jobs/${name}` }, `job ${name}`));
  const others = names.length - links.length;
  return others ? [...links, `and ${count(others, "other")}`] : links;
}

/**
 * @param {JobInFull} job @param {Verdict | null} verdict Only its owner has one.
 * @param {Child} tools
 */
function verdictCard(job, verdict, tools) {
  const limit = job.request.time_limit_s;
  const isRunning = job.state === "running";
  const summary =
    verdict?.summary.replace(/^job \S+ (failed|is running): /, "") ||
    job.reason ||
    (isRunning ? "it has run for" : `it ${job.state} after`) + ` ${duration(job.elapsed_s)}`;
  const cause = verdict?.cause ?? job.cause;
  const isBlamed = verdict && verdict.blame !== "nobody" && verdict.blame !== "unknown";
  const quoted =
    verdict?.evidence.filter((item) => item.line !== null && !item.text.includes(summary)) ?? [];
  return h(
    "section.card.verdict",
    { "data-state": job.state },
    h(
      "p.tags",
      {},
      pill(job.state),
      cause !== "none" && cause !== job.state && cause && h("code", {}, cause),
      isBlamed && h("span.muted", {}, `the ${verdict.blame}'s fault`),
    ),
    h("h2", {}, sentence(summary)),
    isRunning &&
      limit && [
        meter(job.elapsed_s / limit, shadeOf(job)),
        h("p.muted", {}, `${duration(limit - job.elapsed_s)} is left of its ${duration(limit)}.`),
      ],
    job.expected_start &&
      h("p", {}, "It is expected to start at ", h("b", {}, moment(job.expected_start)), "."),
    part("Next", verdict?.advice ? [sentence(verdict.advice)] : []),
    part("Stack", verdict?.stack.map(stackFrame) ?? [], "ol.code"),
    part(
      "Evidence",
      quoted.map((item) => [h("span.muted", {}, `line ${item.line}  `), item.text]),
      "ul.code",
    ),
    part("Fallout", verdict?.fallout.map(sentence) ?? []),
    part("Waits for", awaited(job.waits_for), "ul.inline"),
    part("Notes", (verdict?.notes ?? job.notes).map(sentence)),
    tools,
  );
}

/** @param {JobInFull} job */
function factsCard(job) {
  const { request } = job;
  const asked = [
    request.tasks && count(request.tasks, "task"),
    request.nodes && count(request.nodes, "node"),
    request.gpus_per_node && `${count(request.gpus_per_node, "GPU")} a node`,
    request.memory_per_node_mib && `${bytes(request.memory_per_node_mib * 1024 ** 2)} a node`,
  ];
  return card(
    "Details",
    null,
    facts([
      ["Queue", job.queue],
      ["Account", request.account],
      ["Asked for", asked.filter(Boolean).join(", ")],
      ["Time limit", request.time_limit_s ? duration(request.time_limit_s) : "none"],
      ["Nodes", job.nodes.length > 0 && h("span.mono", {}, foldHosts(job.nodes))],
      ["CPUs", job.cpus || null],
      ["Run time", job.started && duration(job.elapsed_s)],
      ["Exit code", job.exit_code],
      ["CPU efficiency", job.efficiency !== null && percent(job.efficiency)],
      ["Peak memory", job.peak_memory_bytes ? bytes(job.peak_memory_bytes) : null],
      ["Restarts", job.restarts || null],
      ["Directory", h("span.mono", {}, request.workdir)],
      ["Comment", request.comment],
    ]),
  );
}

/** @param {JobInFull} job */
function eventsCard(job) {
  const events = [{ time: job.submitted, text: `submitted by ${job.user}` }, ...job.events];
  return card(
    "Events",
    null,
    h(
      "ol.history",
      {},
      events.map(({ time, text }) =>
        h("li", {}, h("p", {}, sentence(text)), h("time", { datetime: time }, moment(time, true))),
      ),
    ),
  );
}

/**
 * An array's page shows its most telling element, but its button is for the whole.
 * @param {Page} page @param {JobInFull} job
 */
function jobHeading(page, job) {
  const array = page.operand === String(job.array_id) ? job.array : null;
  const [what, isOver, ask] = array
    ? ["array", array.pending + array.running === 0, askToCancelArray]
    : ["job", job.ended !== null, askToCancel];
  return heading(
    h("span.name", {}, job.name),
    array
      ? `Array ${job.array_id} of ${job.user}, shown by its element ${jobLabel(job)}`
      : `Job ${jobLabel(job)} of ${job.user}`,
    isOwn(page, job) &&
      !isOver &&
      h("button.danger", { onclick: () => ask(page, job) }, `Cancel ${what}`),
  );
}

/** @param {Page} page @returns {View} */
export function jobView(page) {
  const log = jobLog(page);
  /** @type {Verdict | null} */
  let verdict = null;
  /** @type {string | null} The job and the end to which the verdict and the log are up to date. */
  let settled = null;
  /** @type {JobUsage | null} */
  let usage = null;
  /** @type {{started: string | null, at: number, found: Verdict} | null} */
  let check = null;
  let isChecking = false;

  /**
   * This stops each rank for moments, so it is done only on request.
   * @param {JobInFull} job
   */
  async function checkSpeed(job) {
    isChecking = true;
    page.redraw();
    try {
      check = { started: job.started, found: await get(`jobs/${job.id}/verdict`), at: Date.now() };
    } catch (error) {
      toast(messageOf(error));
    }
    isChecking = false;
    page.redraw();
  }

  /** @param {JobInFull} job */
  function runningCard(job) {
    const last = check?.started === job.started ? check : null;
    return verdictCard(
      job,
      last?.found ?? null,
      h(
        "p.tags",
        {},
        h(
          "button",
          { onclick: () => checkSpeed(job), disabled: isChecking },
          isChecking ? "Watching it…" : "What holds it back?",
        ),
        last && h("span.muted", {}, `This was so at ${moment(last.at, true)}.`),
      ),
    );
  }

  /** @param {JobInFull} job */
  function draw(job) {
    const mayAct = isOwn(page, job);
    return [
      jobHeading(page, job),
      h(
        "div.with-side",
        {},
        h(
          "div.stack",
          {},
          mayAct && job.state === "running" ? runningCard(job) : verdictCard(job, verdict, null),
          job.started && usage && usageCard(job, usage),
          job.started &&
            (mayAct
              ? log.draw(job)
              : card(
                  "Output",
                  null,
                  empty(`Only ${job.user} and the administrators can read it here.`),
                )),
        ),
        h(
          "div.stack",
          {},
          job.array && arrayCard(page, job, job.array),
          factsCard(job),
          eventsCard(job),
        ),
      ),
    ];
  }

  return {
    title: `Job ${page.operand}`,
    period_s: 2,
    async load() {
      /** @type {JobInFull} */
      const job = await get(`jobs/${encodeURIComponent(page.operand)}`);
      const isSettled = job.ended !== null && `${job.id} ${job.ended}` === settled;
      if (!isSettled) verdict = null;
      if (isOwn(page, job) && job.started && !(isSettled && log.isWhole())) await log.load(job);
      if (isOwn(page, job) && job.started && !isSettled) usage = await get(`jobs/${job.id}/usage`);
      if (isOwn(page, job) && job.state === "failed" && !isSettled) {
        // The log may be very long. Meanwhile, or failing that, the job's own reason is shown.
        get(`jobs/${job.id}/verdict`).then(
          (found) => {
            verdict = found;
            page.redraw();
          },
          () => {},
        );
      }
      settled = `${job.id} ${job.ended}`;
      return () => draw(job);
    },
  };
}
