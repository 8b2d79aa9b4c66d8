// The frame: who is signed in, which view is shown, and when it is refreshed.
import {
  Refusal,
  SILENCE,
  concernsToken,
  get,
  hasRetired,
  hasToken,
  isNotSignedIn,
  messageOf,
  retireToken,
  revokeRetired,
  signIn,
} from "./api.js";
import { byId, h, render } from "./dom.js";
import { moment, sentence } from "./format.js";
import { calendarView } from "./views/calendar.js";
import { clusterView } from "./views/cluster.js";
import { eventsView } from "./views/events.js";
import { jobView } from "./views/job.js";
import { queueView } from "./views/queue.js";
import { signInPage } from "./views/sign_in.js";
import { timelineView } from "./views/timeline.js";
import { usageView } from "./views/usage.js";
import { closeDialog, empty, icon, iconButton, toast } from "./widgets.js";

const THEME = "muster-theme";
const ENDED = "your sign-in has ended";
const RETRY_S = 3;

/** A page whose refresh has taken this long no longer passes for live. */
const OVERDUE_MS = 6000;

/** @type {{path: string, label: string, make: (page: Page) => View}[]} */
const TABS = [
  { path: "", label: "Cluster", make: clusterView },
  { path: "jobs", label: "Queue", make: queueView },
  { path: "timeline", label: "Timeline", make: timelineView },
  { path: "calendar", label: "Calendar", make: calendarView },
  { path: "usage", label: "Usage", make: usageView },
  { path: "events", label: "Log", make: eventsView },
];

/** @type {Session | null} */
let session = null;
/** @type {View | null} */
let view = null;
/** @type {(() => Child) | null} */
let drawView = null;
let trouble = "";
let loadedAt = 0;
let lastLoad = 0;
let timer = 0;
let overdueTimer = 0;
let whySignedOut = "";

function address() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [tab, operand = ""] = path.split("/");
  return { path, tab, operand, choices: new URLSearchParams(query) };
}

/** @param {Session} signedIn @returns {View} */
function makeView(signedIn) {
  const { path, tab, operand, choices } = address();
  /** @type {Page} */
  const page = {
    session: signedIn,
    operand,
    get: (name) => choices.get(name) ?? "",
    set(name, value) {
      if (value) choices.set(name, value);
      else choices.delete(name);
      history.replaceState(null, "", `#/${path}?${choices}`.replace(/\?$/, ""));
    },
    redraw: draw,
    reload: load,
  };
  if (tab === "jobs" && operand) return jobView(page);
  return (TABS.find((one) => one.path === tab) ?? TABS[0]).make(page);
}

/** The theme follows the system's, until the user chooses the other. */
function applyTheme(isToggled = false) {
  const systems = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  let theme = localStorage.getItem(THEME) ?? systems;
  if (isToggled) {
    theme = theme === "dark" ? "light" : "dark";
    if (theme === systems) localStorage.removeItem(THEME);
    else localStorage.setItem(THEME, theme);
  }
  document.documentElement.dataset.theme = theme;
}

/** Drops the view, and whatever is still on its way for it. */
function leaveView() {
  ++lastLoad;
  clearTimeout(timer);
  stopWaiting();
  closeDialog();
  view = drawView = null;
  trouble = "";
}

function stopWaiting() {
  clearTimeout(overdueTimer);
  overdueTimer = 0;
}

/** Counts from the first refresh that is unanswered, however many follow it. */
function startWaiting() {
  if (overdueTimer) return;
  overdueTimer = window.setTimeout(() => {
    trouble = trouble || SILENCE;
    draw();
  }, OVERDUE_MS);
}

/** @param {string} why */
function showSignIn(why) {
  leaveView();
  session = null;
  whySignedOut = why;
  draw();
}

function signOut() {
  retireToken();
  showSignIn("");
  revokeRetired().then(draw);
}

function topBar() {
  return h(
    "header.bar",
    {},
    h("button.skip", { onclick: () => byId("main").focus() }, "Skip to the content"),
    h(
      "a.brand",
      { href: "#/", title: session && `Muster ${session.version}` },
      h("img", { src: "icon.svg", alt: "", width: 26, height: 26 }),
      "Muster",
      h("span.muted", {}, session?.controller),
    ),
    h(
      "nav",
      { "aria-label": "Pages" },
      TABS.map(({ path, label }) =>
        h(
          "a",
          { href: `#/${path}`, "aria-current": address().tab === path ? "page" : null },
          icon(label.toLowerCase()),
          label,
        ),
      ),
    ),
    h(
      "div.account",
      {},
      h("span.user", {}, session?.user),
      iconButton("theme", "Switch between light and dark", () => applyTheme(true)),
      iconButton("leave", "Sign out", signOut),
    ),
  );
}

function draw() {
  if (!hasToken()) {
    document.title = "Sign in · Muster";
    return render(byId("app"), signInPage(trouble || whySignedOut, hasRetired()));
  }
  document.title = [view?.title, session?.controller, "Muster"].filter(Boolean).join(" · ");
  return render(byId("app"), [
    topBar(),
    h(
      "main",
      { id: "main", key: address().path, tabindex: -1, "data-stale": Boolean(trouble) },
      trouble &&
        h(
          "p.notice",
          { role: "alert" },
          icon("warning"),
          h(
            "span",
            {},
            `${sentence(trouble)}.`,
            drawView && ` This is how things stood at ${moment(loadedAt, true)}.`,
          ),
        ),
      drawView ? drawView() : !trouble && empty("Loading…"),
    ),
  ]);
}

async function load() {
  const serial = ++lastLoad;
  const began = Date.now();
  clearTimeout(timer);
  if (!hasToken()) return showSignIn(session ? ENDED : whySignedOut);
  startWaiting();
  let rest = 1000 * RETRY_S;
  try {
    const signedIn = session ?? (await get("session"));
    if (serial !== lastLoad) return;
    session = signedIn;
    view = view ?? makeView(signedIn);
    const drawFresh = await view.load();
    if (serial !== lastLoad) return;
    drawView = drawFresh;
    trouble = "";
    loadedAt = Date.now();
    // However large the cluster, an open page takes little of the controller's time.
    rest = Math.max(1000 * view.period_s, Math.min(10 * (loadedAt - began), 30000));
  } catch (error) {
    if (serial !== lastLoad) return;
    if (isNotSignedIn(error) && !hasToken()) return showSignIn(ENDED);
    // The remedy for a silence is meant for a change, and a refresh makes none.
    const isSilence = error instanceof Refusal && error.status === 503;
    trouble = isSilence ? error.body.error : messageOf(error);
  }
  stopWaiting();
  timer = window.setTimeout(() => document.hidden || load(), rest);
  draw();
}

/** @param {string} link */
async function followLink(link) {
  history.replaceState(null, "", "#/");
  render(byId("app"), h("main", {}, empty("Signing in…")));
  startWaiting();
  const refusal = await signIn(link).then(
    () => null,
    (error) => error,
  );
  leaveView();
  session = null;
  whySignedOut = refusal && !hasToken() ? refusal.body.error : "";
  if (refusal && hasToken())
    toast(`${sentence(refusal.body.error)}. You are still signed in as before.`);
  revokeRetired();
}

async function navigate() {
  const { tab, operand } = address();
  leaveView();
  if (tab === "sign-in") await followLink(operand);
  draw();
  window.scrollTo(0, 0);
  return load();
}

window.addEventListener("hashchange", navigate);
window.addEventListener("storage", (event) => {
  if (event.key === THEME) return applyTheme();
  if (!concernsToken(event.key)) return revokeRetired().then(draw);
  // Another tab has signed in or out, perhaps as someone else.
  session = null;
  whySignedOut = "";
  return navigate();
});
// The timeline chooses its ticks by the width.
window.addEventListener("resize", () => drawView && draw());
document.addEventListener("visibilitychange", () => document.hidden || !hasToken() || load());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => applyTheme());
applyTheme();
if (hasRetired()) revokeRetired().then(draw);
navigate();
