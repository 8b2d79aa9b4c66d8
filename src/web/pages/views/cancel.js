// Cancelling a job, a whole array, or the part of an array that waits. Each asks first.
import { send } from "../api.js";
import { h } from "../dom.js";
import { count, jobLabel } from "../format.js";
import { confirmThen } from "../widgets.js";

/**
 * The controller decides; this only spares others a button that would fail.
 * @param {Page} page
 * @param {JobBasics} job
 */
export function isOwn({ session }, job) {
  return session.admin || session.user === job.user;
}

/** @param {JobBasics} job @param {string} fate */
function about(job, fate) {
  return h("p", {}, h("b.name", {}, job.name), ` of ${job.user} ${fate}`);
}

/**
 * Gives how many jobs it has cancelled.
 * @param {Page} page @param {string} label @returns {Promise<number>}
 */
async function cancel(page, label, onlyPending = false) {
  const { cancelled } = await send("POST", `jobs/${label}/cancel`, { only_pending: onlyPending });
  page.reload();
  return cancelled;
}

/** @param {Page} page @param {JobBasics} job */
export function askToCancel(page, job) {
  const label = jobLabel(job);
  const fate =
    job.state === "pending"
      ? "will lose its place in the queue."
      : "will be stopped, and will lose whatever it has not saved.";
  confirmThen(`Cancel job ${label}?`, about(job, fate), "Cancel the job", async () =>
    (await cancel(page, label)) ? `Job ${label} is cancelled.` : `Job ${label} was already ending.`,
  );
}

/** @param {Page} page @param {JobBasics} job Any element of the array. */
export function askToCancelArray(page, job) {
  const label = String(job.array_id);
  confirmThen(
    `Cancel all of array ${label}?`,
    about(job, "will be cancelled, with every element that runs or waits."),
    "Cancel the array",
    async () => `Cancelled ${count(await cancel(page, label), "element")} of array ${label}.`,
  );
}

/** @param {Page} page @param {JobBasics} job Any element of the array. @param {number} waiting */
export function askToCancelWaiting(page, job, waiting) {
  const label = String(job.array_id);
  confirmThen(
    `Cancel what waits of array ${label}?`,
    about(job, `will lose ${count(waiting, "waiting element")}. Any that has started runs on.`),
    "Cancel what waits",
    async () => `Cancelled ${count(await cancel(page, label, true), "element")} of array ${label}.`,
  );
}
