// The array that a job's page belongs to: how far it has come, and the ways to cancel it.
import { h } from "../dom.js";
import { count, sum, whole } from "../format.js";
import { card, facts } from "../widgets.js";
import { askToCancelArray, askToCancelWaiting, isOwn } from "./cancel.js";

/** @param {Page} page @param {JobBasics} job @param {ArrayProgress} array */
export function arrayCard(page, job, array) {
  const { pending, running, completed, unsuccessful } = array;
  const size = sum([pending, running, completed, unsuccessful], Number);
  return card(
    `Array ${job.array_id}`,
    h("span.muted", {}, count(size, "element")),
    facts([
      ["Waiting", pending > 0 && whole(pending)],
      ["Running", running > 0 && whole(running)],
      ["Completed", completed > 0 && whole(completed)],
      ["Failed or cancelled", unsuccessful > 0 && whole(unsuccessful)],
    ]),
    isOwn(page, job) &&
      pending + running > 0 &&
      h(
        "footer.array-actions",
        {},
        pending > 0 &&
          h(
            "button.danger",
            { key: "waiting", onclick: () => askToCancelWaiting(page, job, pending) },
            "Cancel what waits",
          ),
        h(
          "button.danger",
          { key: "all", onclick: () => askToCancelArray(page, job) },
          "Cancel all",
        ),
      ),
  );
}
