// A job's output. It follows the end of the file, unless the reader has asked for its start.
import { get, messageOf } from "../api.js";
import { h } from "../dom.js";
import { bytes, sentence } from "../format.js";
import { card, choice, empty } from "../widgets.js";

/** Past this, the page would be slow to lay out. */
const MOST_BYTES = 1024 ** 2;
const RETRY_MS = 15000;

// eslint-disable-next-line no-control-regex
const ESCAPES = /\x1b\[[0-9;?]*[a-zA-Z]/g;

/**
 * Drops a terminal's colours, and all but the last state of a progress bar.
 * @param {string} text
 */
function asOnScreen(text) {
  return text
    .replace(ESCAPES, "")
    .split("\n")
    .map((line) => line.split("\r").filter(Boolean).pop() ?? "")
    .join("\n");
}

/** @param {Page} page */
export function jobLog(page) {
  /** @type {LogPiece | null} All that has been read, as one piece. */
  let read = null;
  let lastJob = 0;
  let trouble = "";
  let failedAt = 0;
  let isAtEnd = true;
  let wantsMore = false;

  function startAgain() {
    read = null;
    failedAt = 0;
    isAtEnd = !page.get("top");
    page.reload();
  }

  /** @param {Event} event */
  function onscroll(event) {
    const box = /** @type {HTMLElement} */ (event.target);
    isAtEnd = !page.get("top") && box.scrollHeight - box.scrollTop - box.clientHeight < 8;
  }

  return {
    /** @param {Job} job */
    async load(job) {
      // An array's page may move on to another element.
      if (job.id !== lastJob) read = null;
      lastJob = job.id;
      const before = read;
      const fromTop = Boolean(page.get("top"));
      if (before && fromTop && !wantsMore) return;
      if (Date.now() - failedAt < RETRY_MS) return;
      wantsMore = false;
      const end = fromTop ? before?.next_offset : before?.size_bytes;
      const isTooLong = (end ?? 0) - (before?.offset ?? 0) > MOST_BYTES;
      if (isTooLong && !fromTop && !isAtEnd) return;
      const offset = before && (fromTop || !isTooLong) ? before.next_offset : fromTop ? 0 : null;
      const stderr = page.get("stderr");
      try {
        /** @type {LogPiece} */
        const piece = await get(`jobs/${job.id}/log`, { stderr, offset });
        if (
          read !== before ||
          stderr !== page.get("stderr") ||
          fromTop !== Boolean(page.get("top"))
        )
          return;
        const goesOn = before && !isTooLong && piece.offset === before.next_offset;
        read = piece;
        if (goesOn) read = { ...piece, offset: before.offset, text: before.text + piece.text };
        trouble = "";
      } catch (error) {
        trouble = messageOf(error);
        if (job.ended) failedAt = Date.now();
      }
    },

    /** Whether there is no more to fetch, if the job has ended. */
    isWhole: () =>
      read !== null &&
      (page.get("top") ? !wantsMore : read.next_offset >= read.size_bytes - 3),

    /** @param {Job} job */
    draw(job) {
      queueMicrotask(() => isAtEnd && document.querySelector(".output")?.scrollTo({ top: 1e9 }));
      const isCut = read !== null && (read.offset > 0 || Boolean(page.get("top")));
      const readOn = () => {
        wantsMore = true;
        page.reload();
      };
      return card(
        "Output",
        h(
          "div.tools",
          {},
          isCut &&
            choice(
              page,
              "top",
              "Which end",
              [
                ["1", "Start"],
                ["", "End"],
              ],
              startAgain,
            ),
          job.stderr !== job.stdout &&
            choice(
              page,
              "stderr",
              "Which file",
              [
                ["", "stdout"],
                ["1", "stderr"],
              ],
              startAgain,
            ),
        ),
        trouble && empty(`${sentence(trouble)}.`),
        read &&
          (read.text
            ? h(
                "pre.output",
                { key: page.get("top"), tabindex: 0, "aria-label": "Output", onscroll },
                asOnScreen(read.text),
              )
            : empty("It has written nothing.")),
        read &&
          h(
            "footer.spread",
            {},
            h("span.mono", {}, read.path),
            h(
              "span",
              {},
              isCut && `${bytes(read.next_offset - read.offset)} of `,
              bytes(read.size_bytes),
            ),
            page.get("top") &&
              read.next_offset < read.size_bytes &&
              h("button", { onclick: readOn }, "Read on"),
          ),
      );
    },
  };
}
