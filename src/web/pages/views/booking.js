// The dialogs in which time is booked, and a booking is seen and cancelled.
import { Refusal, messageOf, send } from "../api.js";
import { h } from "../dom.js";
import { HOUR, amount, clock, count, foldHosts, period, sentence } from "../format.js";
import { closeDialog, confirmThen, dialogButtons, facts, showDialog, toast } from "../widgets.js";

/**
 * The bookings that have been neither cancelled nor released.
 * @param {BookingList} list
 */
export function validBookings(list) {
  return list.bookings.filter(
    (booking) => booking.state !== "cancelled" && booking.state !== "released",
  );
}

/** @param {Booking} booking */
export function bookingTitle({ id, name, user }) {
  // One that was given no name has its number for one.
  return (name !== String(id) && name) || user || "Maintenance";
}

/** @param {Page} page @param {Booking} booking */
export function mayCancel({ session }, booking) {
  return (
    booking.user !== null &&
    (session.admin || session.user === booking.user) &&
    Date.parse(booking.until) > Date.now()
  );
}

/** @param {Page} page @param {Booking} booking */
export function showBooking(page, booking) {
  const about = facts([
    ["When", period(booking.from, booking.until)],
    ["Nodes", `${foldHosts(booking.nodes)} (${booking.nodes.length})`],
    [
      "For",
      [booking.user, booking.group && `the group ${booking.group}`].filter(Boolean).join(" and "),
    ],
  ]);
  if (!mayCancel(page, booking)) {
    return showDialog(bookingTitle(booking), closeDialog, about, dialogButtons("Close"));
  }
  return confirmThen(bookingTitle(booking), about, "Cancel the booking", async () => {
    await send("DELETE", `bookings/${booking.id}`);
    page.reload();
    return "The booking is cancelled.";
  });
}

/**
 * "2031-03-09", in the browser's zone.
 * @param {Date} date
 */
export function isoDay(date) {
  return [date.getFullYear(), date.getMonth() + 1, date.getDate()]
    .map((part) => String(part).padStart(2, "0"))
    .join("-");
}

/** @param {Page} page @param {BookingList} list @param {Date} start @param {number} hours */
export function askToBook(page, list, start, hours) {
  /** @type {Record<string, string>} */
  const typed = {
    date: isoDay(start),
    time: clock(start),
    hours: String(hours),
    count: "1",
    name: "",
    group: "",
  };
  let trouble = "";
  /** @type {Date | null} */
  let offer = null;
  let isSending = false;

  /** @param {Date} from */
  async function book(from) {
    if (isSending) return;
    isSending = true;
    try {
      /** @type {Booking} */
      const booking = await send("POST", "bookings", {
        from: from.toISOString(),
        length_s: Math.round(3600 * Number(typed.hours)),
        nodes: Number(typed.count),
        name: typed.name,
        group: typed.group,
      });
      closeDialog();
      toast(`You have ${foldHosts(booking.nodes)}: ${period(booking.from, booking.until)}.`);
      page.set("week", isoDay(new Date(booking.from)));
      page.reload();
    } catch (error) {
      trouble = messageOf(error);
      offer = error instanceof Refusal && error.body.offer ? new Date(error.body.offer) : null;
      draw();
    } finally {
      isSending = false;
    }
  }

  /** @param {string} label @param {string} name @param {object} props @param {Child} [options] */
  function field(label, name, props, options) {
    const oninput = (/** @type {any} */ event) => {
      typed[name] = event.target.value;
      trouble = "";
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
    const left = list.node_hours_left;
    const cost = Number(typed.hours) * Number(typed.count);
    const free = offer;
    showDialog(
      "Book time",
      () => book(new Date(`${typed.date}T${typed.time}`)),
      h(
        "div.fields",
        {},
        field("Day", "date", { type: "date", required: true }),
        field("From", "time", { type: "time", required: true }),
        field("Hours", "hours", { type: "number", required: true, min: 0.01, step: "any" }),
        field("Nodes", "count", { type: "number", required: true, min: 1 }),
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
      h(
        "p.muted",
        {},
        `This takes ${cost === 1 ? count(1, "node-hour") : `${amount(cost)} node-hours`}`,
        left !== null && ` of the ${amount(left)} that you have left`,
        ".",
      ),
      trouble &&
        h(
          "div.notice",
          { role: "alert" },
          h("p", {}, `${sentence(trouble)}.`),
          free &&
            h(
              "button",
              { type: "button", onclick: () => book(free) },
              `Book ${period(free, free.getTime() + HOUR * Number(typed.hours))} instead`,
            ),
        ),
      dialogButtons("Close", h("button.primary", {}, "Book")),
    );
  }
  draw();
}
