// The parts that several views use.
import { messageOf } from "./api.js";
import { byId, h, render } from "./dom.js";
import { dropDoubleTaps } from "./double_tap.js";
import { jobLabel } from "./format.js";

const SHADES = 10;

/**
 * Outlines on a square of 24.
 * @type {Record<string, string>}
 */
const ICONS = {
  cluster: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  queue: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  timeline: "M4 6h9M9 12h11M6 18h8",
  calendar: "M4 6h16v14H4zM4 11h16M8 3v5M16 3v5",
  usage: "M5 20v-8M12 20V4M19 20V9",
  log: "M3 12h4l3-7 4 14 3-7h4",
  warning: "M12 4 2.5 20h19zM12 10v4M12 17v.1",
  theme: "M12 3a9 9 0 1 0 9 9 7 7 0 0 1-9-9z",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  close: "M6 6l12 12M18 6 6 18",
  back: "M15 5l-7 7 7 7",
  forward: "M9 5l7 7-7 7",
  add: "M12 5v14M5 12h14",
};

/** @param {string} name */
export function icon(name) {
  return h(
    "svg.icon",
    { viewBox: "0 0 24 24", "aria-hidden": true },
    h("path", { d: ICONS[name] }),
  );
}

/** @param {string} name @param {string} label @param {() => void} onclick */
export function iconButton(name, label, onclick) {
  return h(
    "button.plain",
    { type: "button", title: label, "aria-label": label, onclick },
    icon(name),
  );
}

/** @param {number} index */
export function shade(index) {
  return `var(--shade-${index % SHADES})`;
}

/** @type {Map<number, number>} */
let shadeBySubmission = new Map();

/**
 * Gives each job the colour that is least in use, which it keeps. All of an array share one.
 * @param {Overview} overview
 */
export function dealShades({ started, planned }) {
  const ids = new Set([...started, ...planned].map((job) => job.array_id ?? job.id));
  shadeBySubmission = new Map([...shadeBySubmission].filter(([id]) => ids.has(id)));
  const uses = Array(SHADES).fill(0);
  for (const index of shadeBySubmission.values()) ++uses[index];
  for (const id of ids) {
    if (shadeBySubmission.has(id)) continue;
    const index = uses.indexOf(Math.min(...uses));
    ++uses[index];
    shadeBySubmission.set(id, index);
  }
}

/** @param {JobBasics} job */
export function shadeOf(job) {
  return shade(shadeBySubmission.get(job.array_id ?? job.id) ?? 0);
}

/** @param {string} colour */
export function swatch(colour) {
  return h("i.swatch", { style: `--shade: ${colour}` });
}

/** @param {string} state Of a job, a node or a check. */
export function pill(state) {
  return h("span.pill", { "data-state": state }, state);
}

/** @param {JobBasics} job */
export function jobLink(job, label = jobLabel(job)) {
  return h(
    "a.job-link",
    { href: `#/jobs/${job.id}`, title: job.name },
    job.state === "running" && swatch(shadeOf(job)),
    h("span.name", {}, job.name),
    h("span.id", {}, label),
  );
}

/** @param {number} fraction */
export function meter(fraction, colour = "var(--accent)") {
  const width = 100 * Math.min(1, fraction || 0);
  return h("div.meter", {}, h("i", { style: `width: ${width}%; background: ${colour}` }));
}

/**
 * @param {Child} title Text is also the card's key, so give one that changes as a list.
 * @param {Child} tools
 * @param {...Child} content
 */
export function card(title, tools, ...content) {
  return h(
    "section.card",
    { key: typeof title === "string" ? title : null },
    h("header", {}, h("h2", {}, title), tools),
    content,
  );
}

/** @param {Child} title @param {Child} about @param {...Child} tools */
export function heading(title, about, ...tools) {
  return h(
    "div.heading",
    {},
    h("div", {}, h("h1", {}, title), about && h("p.muted", {}, about)),
    h("div.tools", {}, tools),
  );
}

/** @param {Child} text */
export function empty(text) {
  return h("p.empty", {}, text);
}

/** @param {[string, Child][]} entries Those with nothing to say are left out. */
export function facts(entries) {
  return h(
    "dl.facts",
    {},
    entries
      .filter(([, value]) => value || value === 0)
      .map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/** @param {[Shape, string][]} entries */
export function legend(entries) {
  return h(
    "ul.legend",
    {},
    entries.map(([mark, text]) => h("li", {}, mark, text)),
  );
}

/**
 * Buttons of which one is down. The choice is kept in the address.
 * @param {Page} page @param {string} name @param {string} label
 * @param {[string, string][]} options Each value, with its words.
 */
export function choice(page, name, label, options, onChange = page.redraw) {
  return h(
    "div.choice",
    { role: "group", "aria-label": label },
    options.map(([value, text]) =>
      h(
        "button",
        {
          "aria-pressed": page.get(name) === value,
          onclick: () => {
            page.set(name, value);
            onChange();
          },
        },
        text,
      ),
    ),
  );
}

/** @param {Page} page @param {string} name @param {string} label */
export function searchBox(page, name, label, onChange = page.redraw) {
  return h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    value: page.get(name),
    oninput: (/** @type {any} */ event) => {
      page.set(name, event.target.value);
      onChange();
    },
  });
}

/**
 * On a phone each row becomes a block, in which a cell is labelled by its column.
 * @param {string[]} columns Each heading, and any class after a dot: "CPUs.number".
 * @param {{key: string | number, cells: Child[], props?: object}[]} rows
 */
export function table(columns, rows) {
  const parts = columns.map((column) => column.split("."));
  return h(
    "table",
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        parts.map(([text, kind]) => h("th", { scope: "col", class: kind }, text)),
      ),
    ),
    h(
      "tbody",
      {},
      rows.map(({ key, cells, props }) =>
        h(
          "tr",
          { key, ...props },
          cells.map((cell, i) => h("td", { class: parts[i][1], "data-label": parts[i][0] }, cell)),
        ),
      ),
    ),
  );
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  render(byId("toast"), h("p", {}, text));
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => render(byId("toast"), null), 6000);
}

function dialog() {
  return /** @type {HTMLDialogElement} */ (byId("dialog"));
}

dropDoubleTaps(dialog());

export function closeDialog() {
  dialog().close();
}

/**
 * Opens the dialog, or redraws it if it is open.
 * @param {string} title @param {() => void} onSubmit @param {...Child} content
 */
export function showDialog(title, onSubmit, ...content) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    onSubmit();
  };
  if (!dialog().open) render(dialog(), null);
  render(dialog(), h("form", { onsubmit }, h("h2", { id: "dialog-title" }, title), content));
  if (!dialog().open) dialog().showModal();
}

/** @param {string} backLabel The words of the button that backs out. @param {...Child} others */
export function dialogButtons(backLabel, ...others) {
  return h("footer", {}, h("button", { type: "button", onclick: closeDialog }, backLabel), others);
}

/**
 * Asks before something that cannot be undone.
 * @param {string} question @param {Child} about @param {string} verb
 * @param {() => Promise<string>} act Gives what to say once it is done.
 */
export function confirmThen(question, about, verb, act) {
  const perform = () => {
    closeDialog();
    act().then(toast, (error) => toast(messageOf(error)));
  };
  showDialog(question, perform, about, dialogButtons("Keep it", h("button.danger", {}, verb)));
}
