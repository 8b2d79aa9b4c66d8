// Keeps one gesture from both opening a dialog and answering it.

const DOUBLE_TAP_MS = 500;
const FINGER_PX = 32;

/**
 * When a tap opens, closes or changes the dialog, the second tap of a pair lands on something that
 * the user has not seen yet. Such a tap is dropped. A quick click elsewhere is deliberate.
 * @param {HTMLDialogElement} dialog
 */
export function dropDoubleTaps(dialog) {
  /** @type {{click: MouseEvent, target: EventTarget | null, wasOpen: boolean} | null} */
  let first = null;

  /** @param {MouseEvent} event */
  function isSecondTap({ timeStamp, clientX, clientY, target }) {
    return (
      first !== null &&
      (first.wasOpen || dialog.open) &&
      target !== first.target &&
      timeStamp - first.click.timeStamp < DOUBLE_TAP_MS &&
      Math.hypot(clientX - first.click.clientX, clientY - first.click.clientY) < FINGER_PX
    );
  }

  /** @param {MouseEvent} event */
  function onPointer(event) {
    // A click that was made with a key has no count.
    if (event.type === "click" && event.detail === 0) return;
    const isDropped = isSecondTap(event);
    if (isDropped) {
      event.preventDefault();
      event.stopPropagation();
    }
    if (event.type !== "click") return;
    first =
      first && isDropped
        ? { ...first, click: event }
        : { click: event, target: event.target, wasOpen: dialog.open };
  }

  for (const type of /** @type {const} */ (["pointerdown", "mousedown", "click"])) {
    window.addEventListener(type, onPointer, { capture: true });
  }
  // Enter, held a little too long, does the same.
  dialog.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.repeat) event.preventDefault();
  });
}
