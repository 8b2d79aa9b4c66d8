// The lists of jobs that the cluster's page and the queue's share.
import { h } from "../dom.js";
import {
  duration,
  foldHosts,
  jobLabel,
  moment,
  secondsBetween,
  sentence,
  sum,
  whole,
} from "../format.js";
import { iconButton, jobLink, meter, pill, shadeOf, table } from "../widgets.js";
import { askToCancel, askToCancelWaiting, isOwn } from "./cancel.js";

/** @param {Page} page @param {JobBasics} job */
function cancelButton(page, job, elements = 1) {
  if (!isOwn(page, job)) return null;
  return elements > 1
    ? iconButton("close", `Cancel what waits of array ${job.array_id}`, () =>
        askToCancelWaiting(page, job, elements),
      )
    : iconButton("close", `Cancel job ${jobLabel(job)}`, () => askToCancel(page, job));
}

/** @param {WaitingJob | EndedJob} job It may stand for several elements of an array. */
function linkToAll(job) {
  return jobLink(job, job.count > 1 ? `${job.array_id} ×${whole(job.count)}` : undefined);
}

/**
 * @template {JobBasics} T
 * @param {T[]} jobs @param {[string, (job: T) => Child][]} columns
 * @param {(job: T) => object} [propsOf]
 */
function jobTable(jobs, columns, propsOf) {
  return table(
    columns.map(([title]) => title),
    jobs.map((job) => ({
      key: job.id,
      cells: columns.map(([, cell]) => cell(job)),
      props: propsOf?.(job),
    })),
  );
}

/** @param {StartedJob} job */
function progress(job) {
  const limit = job.time_limit_s;
  return h(
    "div.progress",
    {},
    h("span", {}, duration(job.elapsed_s), limit && h("span.muted", {}, ` of ${duration(limit)}`)),
    limit && meter(job.elapsed_s / limit, shadeOf(job)),
  );
}

/**
 * @param {Page} page @param {StartedJob[]} jobs
 * @param {(job: StartedJob) => object} [briefly] For a narrow table: each row's handlers.
 */
export function startedTable(page, jobs, briefly) {
  /** @type {[string, (job: StartedJob) => Child][]} */
  const columns = [
    ["Job.title", (job) => jobLink(job)],
    ["User.short", (job) => job.user],
    ["CPUs.number", (job) => whole(sum(job.seats, (part) => part.cpus))],
    ["Time.wide", progress],
    ["Queue.short", (job) => job.queue],
    [
      "Nodes.text",
      (job) => [
        h("span.mono", {}, foldHosts(job.seats.map((part) => part.node))),
        job.state !== "running" && [" ", pill(job.state)],
        job.reason && h("div.muted", {}, sentence(job.reason)),
      ],
    ],
    [".action", (job) => cancelButton(page, job)],
  ];
  return jobTable(jobs, briefly ? columns.slice(0, 4) : columns, briefly);
}

/** @param {Page} page @param {WaitingJob[]} jobs @param {string} now */
export function waitingTable(page, jobs, now, isBrief = false) {
  /** @type {[string, (job: WaitingJob) => Child][]} */
  const columns = [
    ["Job.title", linkToAll],
    ["User.short", (job) => job.user],
    ["CPUs.number", (job) => whole(job.cpus_asked)],
    ["Limit.short", (job) => (job.time_limit_s ? duration(job.time_limit_s) : "none")],
    ["Queue.short", (job) => job.queue],
    ["Waited.short", (job) => duration(secondsBetween(job.submitted, now))],
    [
      "Starts.short",
      ({ expected_start: start }) =>
        start
          ? [
              isBrief ? "" : `${moment(start)} `,
              h(
                "span",
                { class: !isBrief && "muted" },
                `in ${duration(secondsBetween(now, start))}`,
              ),
            ]
          : h("span.muted", {}, "unknown"),
    ],
    ["Reason.text", (job) => sentence(job.reason ?? "")],
    [".action", (job) => cancelButton(page, job, job.count)],
  ];
  return jobTable(jobs, isBrief ? [columns[0], columns[6], columns[7]] : columns);
}

/** @param {EndedJob} job The reason is its own, and may not be that of those that it stands for. */
function whyEnded(job) {
  if (job.state === "completed" || !job.reason) return null;
  return job.count > 1 ? `The last, ${jobLabel(job)}: ${job.reason}` : sentence(job.reason);
}

/** @param {EndedJob[]} jobs */
export function endedTable(jobs) {
  return jobTable(jobs, [
    ["Job.title", linkToAll],
    ["User.short", (job) => job.user],
    ["State.short", (job) => pill(job.state)],
    ["Ended.short", (job) => moment(job.ended ?? 0)],
    ["Ran.short", (job) => job.count === 1 && job.started && duration(job.elapsed_s)],
    ["Why.text", whyEnded],
  ]);
}
