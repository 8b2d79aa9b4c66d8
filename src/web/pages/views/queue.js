// The jobs that run, those that wait and why, and those that have lately ended.
import { get } from "../api.js";
import { h } from "../dom.js";
import { count, jobLabel, sum, whole } from "../format.js";
import { card, choice, dealShades, empty, heading, searchBox } from "../widgets.js";
import { endedTable, startedTable, waitingTable } from "./job_tables.js";

const FIRST_ROWS = 25;
const MORE_ROWS = 200;
const HISTORY_PERIOD_MS = 30000;

/** @param {Page} page @returns {View} */
export function queueView(page) {
  /** @type {Record<string, number>} */
  const shown = {};
  let history = { jobs: /** @type {EndedJob[]} */ ([]), at: 0, state: "" };

  /** @param {JobBasics} job */
  function matches(job) {
    const text = [jobLabel(job), job.name, job.user, job.queue, job.state, job.reason].join(" ");
    return (
      (!page.get("mine") || job.user === page.session.user) &&
      page
        .get("find")
        .toLowerCase()
        .split(" ")
        .every((word) => text.toLowerCase().includes(word))
    );
  }

  /**
   * @template {JobBasics} T
   * @param {string} title @param {T[]} jobs @param {string} note @param {(jobs: T[]) => Child} list
   */
  function section(title, jobs, note, list) {
    const found = jobs.filter(matches);
    const most = shown[title] ?? FIRST_ROWS;
    const showMore = () => {
      shown[title] = most + MORE_ROWS;
      page.redraw();
    };
    return card(
      title,
      h("span.muted", {}, note),
      found.length ? list(found.slice(0, most)) : empty(jobs.length ? "None matches." : "None."),
      found.length > most &&
        h(
          "footer",
          {},
          h(
            "button",
            { onclick: showMore },
            `Show more of the other ${whole(found.length - most)}`,
          ),
        ),
    );
  }

  /** @param {Overview} overview @param {EndedJob[]} ended */
  function draw({ started, waiting, left_out: leftOut, now }, ended) {
    const pending = count(
      sum(waiting.filter(matches), (job) => job.count),
      "job",
    );
    return [
      heading(
        "Queue",
        "An expected start assumes that every job ahead runs to its limit.",
        searchBox(page, "find", "Filter jobs"),
        choice(
          page,
          "mine",
          "Whose jobs",
          [
            ["", "Everyone's"],
            ["1", "Mine"],
          ],
          page.reload,
        ),
      ),
      section("Running", started, count(started.filter(matches).length, "job"), (jobs) =>
        startedTable(page, jobs),
      ),
      section(
        "Waiting",
        waiting,
        leftOut ? `${pending}, and ${whole(leftOut)} not listed` : pending,
        (jobs) => waitingTable(page, jobs, now),
      ),
      section("Ended", ended, "the latest, within a week", endedTable),
    ];
  }

  return {
    title: "Queue",
    period_s: 2,
    async load() {
      const mine = page.get("mine");
      /** @type {Overview} */
      const overview = await get("overview", { mine });
      dealShades(overview);
      // The history is large, so it is fetched early only if a job has come or gone.
      const started = overview.started.map((job) => job.id);
      const state = JSON.stringify([mine, started, overview.queues, overview.last_id]);
      if (state !== history.state || Date.now() - history.at > HISTORY_PERIOD_MS)
        history = { jobs: (await get("ended", { mine })).jobs, at: Date.now(), state };
      return () => draw(overview, history.jobs);
    },
  };
}
