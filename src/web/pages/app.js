// The frame: who is signed in, which view is shown, and when it is refreshed.
import { Refusal, forgetToken, get, hasToken, messageOf, send, signIn } from "./api.js";
import { byId, h, render } from "./dom.js";
import { clock, sentence } from "./format.js";
import { calendarView } from "./views/calendar.js";
import { clusterView } from "./views/cluster.js";
import { eventsView } from "./views/events.js";
import { jobView } from "./views/job.js";
import { queueView } from "./views/queue.js";
import { timelineView } from "./views/timeline.js";
import { usageView } from "./views/usage.js";
import { closeDialog, empty, icon, iconButton, toast } from "./widgets.js";

const THEME = "muster-theme";
const RETRY_S = 3;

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

/** @param {string} why */
function showSignIn(why) {
  forgetToken();
  closeDialog();
  session = view = drawView = null;
  document.title = "Sign in · Muster";
  render(
    byId("app"),
    h(
      "main.sign-in",
      {},
      h(
        "section.card",
        {},
        h("img", { src: "icon.svg", alt: "", width: 44, height: 44 }),
        h("h1", {}, "Sign in to Muster"),
        why && h("p.notice", { role: "alert" }, why),
        h(
          "p",
          {},
          "There is no password. Run this on the cluster, and open the link that it prints.",
        ),
        h("pre.command", {}, `muster web --link --url ${location.origin}${location.pathname}`),
      ),
    ),
  );
}

function signOut() {
  send("DELETE", "session").then(
    () => showSignIn(""),
    (error) => toast(messageOf(error)),
  );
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
  if (!hasToken()) return;
  document.title = [view?.title, session?.controller, "Muster"].filter(Boolean).join(" · ");
  render(byId("app"), [
    topBar(),
    h(
      "main",
      { id: "main", key: address().path, tabindex: -1 },
      trouble &&
        h(
          "p.notice",
          { role: "alert" },
          icon("warning"),
          `${sentence(trouble)}.`,
          drawView && ` This is how things stood at ${clock(loadedAt)}.`,
        ),
      drawView ? drawView() : !trouble && empty("Loading…"),
    ),
  ]);
}

async function load() {
  const serial = ++lastLoad;
  const began = Date.now();
  clearTimeout(timer);
  if (!hasToken()) return showSignIn("");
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
    if (error instanceof Refusal && error.status === 401)
      return showSignIn("Your sign-in has ended.");
    trouble = messageOf(error);
  }
  timer = window.setTimeout(() => document.hidden || load(), rest);
  draw();
}

async function navigate() {
  const { tab, operand } = address();
  ++lastLoad;
  view = drawView = null;
  trouble = "";
  closeDialog();
  if (tab === "sign-in") {
    history.replaceState(null, "", "#/");
    session = null;
    const refusal = await signIn(operand).then(
      () => null,
      (error) => error,
    );
    if (refusal && !hasToken()) return showSignIn(`${sentence(refusal.body.error)}.`);
    if (refusal) toast(`${sentence(refusal.body.error)}. You are still signed in as before.`);
  }
  draw();
  window.scrollTo(0, 0);
  return load();
}

window.addEventListener("hashchange", navigate);
// Another tab has signed in or out, perhaps as someone else.
window.addEventListener("storage", (event) => {
  if (event.key === THEME) return applyTheme();
  session = null;
  return navigate();
});
document.addEventListener("visibilitychange", () => document.hidden || !hasToken() || load());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => applyTheme());
applyTheme();
navigate();
