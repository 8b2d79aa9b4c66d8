// The dialog in which time is booked.
import { Refusal, messageOf, send } from "../api.js";
import { h } from "../dom.js";
import {
  MINUTE,
  clock,
  foldHosts,
  isoDay,
  period,
  secondsBetween,
  sentence,
  zoneName,
} from "../format.js";
import { closeDialog, dialogButtons, showDialog, toast } from "../widgets.js";
import { nodeHours, releaseRule } from "./booking.js";

/** "2", ".5", "0,5" or "1:30". A browser's field for numbers would make 130 of the last. */
const HOURS = "\\s*(\\d+([.,]\\d{0,6})?|[.,]\\d{1,6}|\\d+:[0-5]\\d)\\s*";

/**
 * 0 if the text is not a number of hours.
 * @param {string} text
 */
function secondsIn(text) {
  if (!new RegExp(`^${HOURS}$`).test(text)) return 0;
  const [hours, minutes = 0] = text.replace(",", ".").split(":").map(Number);
  return Math.round(3600 * hours + 60 * minutes);
}

/** @param {number} length In milliseconds. */
function asHours(length) {
  const minutes = Math.round(length / MINUTE);
  if (minutes % 30 === 0) return String(minutes / 60);
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
}

/**
 * The attributes of a field for a number.
 * @param {string} inputmode @param {string} form A pattern. @param {string} title
 */
function aboveZero(inputmode, form, title) {
  return { required: true, autocomplete: "off", inputmode, title, pattern: `(?=.*[1-9])${form}` };
}

/**
 * Not so if the key had already been used, by a request whose reply was lost.
 * @param {Booking} made
 * @param {{from: string, length_s: number, nodes: number, name: string, group: string}} wanted
 */
function isAsWanted(made, wanted) {
  // A start that has just passed is moved to the present.
  const delay = secondsBetween(wanted.from, made.from);
  return (
    (delay === 0 || (delay > 0 && made.state === "active")) &&
    secondsBetween(made.from, made.until) === wanted.length_s &&
    made.nodes.length === wanted.nodes &&
    made.name === (wanted.name || String(made.id)) &&
    (made.group ?? "") === wanted.group
  );
}

/** Without TLS, a page has no crypto.randomUUID. */
function randomKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** @param {BookingList} list @param {Date} from @param {number} seconds @param {number} nodes */
function summary(list, from, seconds, nodes) {
  const until = new Date(from.getTime() + 1000 * seconds);
  const isComplete = seconds > 0 && nodes > 0 && !Number.isNaN(until.getTime());
  const left = list.node_hours_left;
  // Rounded up, so that what seems to fit in the quota does.
  const cost = Math.ceil((seconds * nodes) / 36) / 100;
  return h(
    "div.summary",
    {},
    isComplete &&
      h(
        "p",
        {},
        h("b", {}, period(from, until)),
        from.getTimezoneOffset() !== until.getTimezoneOffset() && ", across a change of the clocks",
        `. This takes ${nodeHours(cost)}`,
        left !== null && `, and you have ${left.toLocaleString()} left`,
        ".",
      ),
    h("p.muted", {}, `Times are in ${zoneName()}. `, releaseRule(list)),
  );
}

/** @param {Page} page @param {BookingList} list @param {Date} start @param {Date} end */
export function askToBook(page, list, start, end) {
  /** @type {Record<string, string>} */
  const typed = {
    date: isoDay(start),
    time: clock(start),
    hours: asHours(end.getTime() - start.getTime()),
    count: "1",
    name: "",
    group: "",
  };
  // With one key for all its requests, the dialog makes one booking at most.
  const key = randomKey();
  /** @type {Child} */
  let trouble = null;
  let isSending = false;

  function typedStart() {
    // When the clocks go back, an hour comes twice, and only `start` says which was meant.
    const isUnchanged = typed.date === isoDay(start) && typed.time === clock(start);
    return isUnchanged ? start : new Date(`${typed.date}T${typed.time}`);
  }

  /** @param {string} text @param {string} [verb] @param {() => void} [onclick] */
  function notice(text, verb, onclick) {
    return h(
      "div.notice",
      { role: "alert" },
      h("p", {}, `${sentence(text)}.`),
      verb && h("button", { key: verb, type: "button", onclick }, verb),
    );
  }

  /** @param {Refusal} refusal @param {Date} from */
  function explain(refusal, from) {
    const { offer, warning } = /** @type {BookingClash} */ (refusal.body);
    if (warning) return notice(warning, "Book anyway", () => book(from, false));
    if (!offer) return notice(refusal.message);
    const free = new Date(offer);
    const slot = period(free, free.getTime() + 1000 * secondsIn(typed.hours));
    return notice(refusal.message, `Book ${slot} instead`, () => book(free));
  }

  /** @param {Date} from */
  async function book(from, needsWorkingNodes = true) {
    if (isSending) return;
    const wanted = {
      from: from.toISOString(),
      length_s: secondsIn(typed.hours),
      nodes: Number(typed.count),
      name: typed.name,
      group: typed.group,
    };
    isSending = true;
    try {
      /** @type {Booking} */
      const made = await send("POST", "bookings", {
        ...wanted,
        key,
        only_working: needsWorkingNodes,
      });
      const lead = isAsWanted(made, wanted) ? "You have" : "Your earlier try had booked";
      toast(`${lead} ${foldHosts(made.nodes)}: ${period(made.from, made.until)}.`);
      if (isShown()) {
        closeDialog();
        page.set("week", isoDay(new Date(made.from)));
      }
    } catch (error) {
      if (error instanceof Refusal && error.status < 500) {
        trouble = explain(error, from);
      } else {
        trouble = notice(
          `${messageOf(error)}. It may be booked already; pressing Book again will not book twice`,
        );
      }
      if (isShown()) draw();
      else toast(`${sentence(messageOf(error))}.`);
    } finally {
      isSending = false;
      page.reload();
    }
  }

  /** While a request is on its way, the user may close this dialog, or leave the page. */
  function isShown() {
    return document.querySelector(`dialog[open] [data-key="${key}"]`) !== null;
  }

  /** @param {string} label @param {string} name @param {object} props @param {Child} [options] */
  function field(label, name, props, options) {
    const oninput = (/** @type {any} */ event) => {
      typed[name] = event.target.value;
      trouble = null;
      draw();
    };
    return h(
      "label",
      { "data-field": name },
      label,
      h(options ? "select" : "input", { name, value: typed[name], oninput, ...props }, options),
    );
  }

  function draw() {
    showDialog(
      "Book time",
      () => book(typedStart()),
      h(
        "div.fields",
        { "data-key": key },
        field("Day", "date", { type: "date", required: true, max: "9999-12-31" }),
        field("From", "time", { type: "time", required: true }),
        field("Hours", "hours", aboveZero("decimal", HOURS, "Such as 2, 0.5 or 1:30")),
        field("Nodes", "count", aboveZero("numeric", "\\s*\\d+\\s*", "A whole number")),
        field("What for", "name", { placeholder: "optional", maxlength: 64 }),
        list.groups.length > 0 &&
          field("Who may use it", "group", {}, [
            h("option", { value: "" }, "Only me"),
            list.groups.map((group) =>
              h(
                "option",
                { value: group },
                group === "everyone" ? "Everyone" : `The group ${group}`,
              ),
            ),
          ]),
      ),
      summary(list, typedStart(), secondsIn(typed.hours), Number(typed.count)),
      trouble,
      dialogButtons("Close", h("button.primary", {}, "Book")),
    );
  }
  draw();
}
