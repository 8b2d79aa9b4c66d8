// What a job uses, over time and by rank, against what it was given.
import { h } from "../dom.js";
import { bytes, count, duration, sentence } from "../format.js";
import { card, empty, meter, table } from "../widgets.js";

const MOST_TASKS = 32;

/** @param {number} size */
function rate(size) {
  return size < 1 ? "0" : `${bytes(size)}/s`;
}

/** @param {number} number */
function tenths(number) {
  return String(Number(number.toFixed(1)));
}

/**
 * The top is what the job was given, or else the highest value.
 * @param {JobUsage} usage @param {string} title @param {keyof UsagePoint} key
 * @param {(value: number) => string} text @param {number} given
 */
function chart(usage, title, key, text, given = 0) {
  const values = usage.series.map((point) => point[key] ?? 0);
  const most = Math.max(...values);
  const top = Math.max(given, most) || 1;
  const figure = usage.sampled ? text(values[values.length - 1]) : `up to ${text(most)}`;
  const steps = values.map((value) => `V${(1 - value / top).toFixed(3)}h1`).join("");
  return h(
    "figure.chart",
    { key },
    h(
      "figcaption",
      {},
      h("span.muted", {}, title),
      h("span", {}, h("b", {}, figure), given > 0 && ` of ${text(given)}`),
    ),
    h(
      "svg",
      { viewBox: `0 0 ${values.length} 1`, preserveAspectRatio: "none", "aria-hidden": true },
      h("path", { d: `M0 1${steps}V1Z` }),
    ),
  );
}

/** @param {JobUsage} usage */
function charts(usage) {
  const { given, series } = usage;
  return h(
    "div.charts",
    {},
    chart(usage, "CPUs", "cpus", tenths, given.cpus),
    series[0].gpus !== null && chart(usage, "GPUs", "gpus", tenths, given.gpus),
    chart(usage, "Memory", "memory_bytes", bytes, given.memory_bytes),
    chart(usage, "Read", "read_bytes_a_second", rate),
    chart(usage, "Written", "written_bytes_a_second", rate),
  );
}

/** @param {TaskUsage} task */
function taskName({ rank, step, program }) {
  const name = rank === null ? "Script" : `Rank ${rank}${step ? ` of step ${step}` : ""}`;
  return [h("b", {}, name), " ", h("span.muted", {}, program)];
}

/**
 * Of too many, those that have used the least and the most CPU time.
 * @param {TaskUsage[]} tasks
 */
function extremes(tasks) {
  const byTime = [...tasks].sort((a, b) => a.cpu_time_s - b.cpu_time_s);
  const kept = new Set([...byTime.slice(0, MOST_TASKS / 2), ...byTime.slice(-MOST_TASKS / 2)]);
  return tasks.filter((task) => kept.has(task));
}

/** @param {JobUsage} usage @param {TaskUsage[]} tasks */
function taskTable(usage, tasks) {
  const busiest = Math.max(100, ...tasks.map((task) => task.cpu_percent ?? 0));
  /** @type {[string, unknown, (task: TaskUsage) => Child][]} */
  const all = [
    ["Task.title", true, taskName],
    ["Node.short", true, (task) => task.node],
    [
      "CPU.wide",
      usage.sampled,
      ({ cpu_percent: now }) => h("div.progress", {}, `${now}%`, meter((now ?? 0) / busiest)),
    ],
    [
      "GPU.number",
      tasks.some((task) => task.gpu_percent !== null),
      (task) => task.gpu_percent !== null && `${task.gpu_percent}%`,
    ],
    ["CPU time.number", true, (task) => duration(task.cpu_time_s)],
    ["Peak.number", true, (task) => bytes(task.peak_memory_bytes)],
    ["Read.number", true, (task) => bytes(task.read_bytes)],
    ["Written.number", true, (task) => bytes(task.written_bytes)],
  ];
  const columns = all.filter(([, isShown]) => isShown);
  return table(
    columns.map(([title]) => title),
    tasks.map((task, key) => ({ key, cells: columns.map(([, , cell]) => cell(task)) })),
  );
}

/** @param {JobInFull} job @param {JobUsage} usage */
export function usageCard(job, usage) {
  const tasks = extremes(usage.tasks);
  const leftOut = usage.tasks_left_out + usage.tasks.length - tasks.length;
  const isSampled = usage.series.length > 0;
  return card(
    "Usage",
    isSampled && h("span.muted", {}, `in steps of ${duration(usage.interval_s)}`),
    usage.summary && h("p.body", {}, sentence(`it ${usage.summary}.`)),
    isSampled ? charts(usage) : !job.ended && empty("It has not been sampled yet."),
    tasks.length > 0 && taskTable(usage, tasks),
    leftOut > 0 && h("footer", {}, `${count(leftOut, "task")} between these are left out.`),
  );
}
