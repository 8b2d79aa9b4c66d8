// What the pages say of a booking, and the dialog in which it is seen and cancelled.
import { send } from "../api.js";
import { h } from "../dom.js";
import { duration, foldHosts, moment, period } from "../format.js";
import { closeDialog, confirmThen, dialogButtons, facts, showDialog } from "../widgets.js";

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
    booking.state !== "released" &&
    (session.admin || session.user === booking.user) &&
    Date.parse(booking.until) > Date.now()
  );
}

/**
 * To the hundredth, as the controller gives a quota.
 * @param {number} hours
 */
export function nodeHours(hours) {
  return `${hours.toLocaleString()} node-hour${hours === 1 ? "" : "s"}`;
}

/** @param {BookingList} list */
export function releaseRule({ release_after_s: seconds }) {
  return (
    seconds !== null &&
    `A booking is released if no job has used it ${duration(seconds)} after it begins.`
  );
}

/**
 * What its owner would not expect of it, if anything.
 * @param {BookingList} list @param {Booking} booking
 */
export function bookingWarning(list, { state, until, user, nodes }) {
  if (state === "released") return `Released at ${moment(until)}, as no job had used it.`;
  const lost = nodes.filter((node) => list.out_of_service.includes(node));
  if (!user || Date.parse(until) <= Date.now() || !lost.length) return "";
  return `${foldHosts(lost)} ${lost.length === 1 ? "is" : "are"} drained or down now.`;
}

/** @param {Page} page @param {BookingList} list @param {Booking} booking */
export function showBooking(page, list, booking) {
  const warning = bookingWarning(list, booking);
  const details = facts([
    ["When", period(booking.from, booking.until)],
    ["Nodes", `${foldHosts(booking.nodes)} (${booking.nodes.length})`],
    [
      "For",
      [booking.user, booking.group && `the group ${booking.group}`].filter(Boolean).join(" and "),
    ],
  ]);
  const about = [details, warning && h("p.notice", {}, warning)];
  if (!mayCancel(page, booking)) {
    return showDialog(bookingTitle(booking), closeDialog, about, dialogButtons("Close"));
  }
  return confirmThen(bookingTitle(booking), about, "Cancel the booking", async () => {
    await send("DELETE", `bookings/${booking.id}`);
    page.reload();
    return "The booking is cancelled.";
  });
}
