// @ts-check
// Opens the view that the address names, and keeps it fresh while the page is visible.

/** @import {Child} from "./dom.js" */
import { applicationsView, applicationView } from "./applications.js";
import { h, patch } from "./dom.js";
import { logsView, uiView } from "./job.js";
import { nodesView, preemptionsView, usersView } from "./lists.js";
import { queuesView, queueView } from "./queues.js";
import { href, link, parts } from "./route.js";
import { empty, heading } from "./widgets.js";

const POLL_MS = 2000;
const TYPING_MS = 120;

/**
 * A view, made anew each time that it is opened. `load` is polled, and gives what draws its answer.
 * @typedef {{title: string, load: () => Promise<() => Child>}} View
 */

const TABS = [
  { title: "Queues", load: queuesView },
  { title: "Applications", load: applicationsView },
  { title: "Users", load: usersView },
  { title: "Nodes", load: nodesView },
  { title: "Preemptions", load: preemptionsView },
];

const [header, trouble, main] = ["header", "trouble", "main"].map(
  (id) => /** @type {HTMLElement} */ (document.getElementById(id)),
);

/** @type {{path: string, view: View, draw?: () => Child, at?: Date}} */
let current = open();
let error = "";
let isPaused = false;
let timer = 0;
/** Counts loads, so that a slow answer never replaces a later one. */
let turn = 0;
/** @type {Map<string, number>} How far each address was scrolled when it was left. */
const scrolled = new Map();
/** @type {number | undefined} Where to scroll once the view has loaded. The browser would do it too soon. */
let returnTo;

/** @returns {View} */
function addressed() {
  const [tab = "queues", first, second] = parts();
  if (tab === "queues" && first) return { title: first, load: queueView(first) };
  if (tab === "applications" && second) return { title: `${first}/${second}`, load: applicationView(first, second) };
  if (tab === "logs" && second) return { title: `Logs of ${first}/${second}`, load: logsView(first, second) };
  if (tab === "ui" && second) return { title: "Spark UI", load: uiView(first, second) };
  const draw = () => [heading("Not found"), empty("There is no such view", link("See the queues", []))];
  return TABS.find(({ title }) => title.toLowerCase() === tab) ?? { title: "Not found", load: async () => draw };
}

function open() {
  const view = addressed();
  document.title = `${view.title} · Bobbin`;
  return { path: href(parts()), view };
}

function drawHeader() {
  const tabs = TABS.map(({ title }) => {
    const tab = title.toLowerCase();
    return h("a", { href: href([tab]), "aria-current": tab === (parts()[0] ?? "queues") ? "page" : null }, title);
  });
  const onclick = () => {
    isPaused = !isPaused;
    draw();
    poll();
  };
  const status = isPaused ? "Paused" : error ? "Offline" : "Live";
  patch(header, [
    h("button.skip", { type: "button", onclick: () => main.focus() }, "Skip to the content"),
    h("span.brand", {}, h("img", { src: "page/icon.svg", alt: "", width: 22, height: 22 }), "Bobbin"),
    h("nav", { "aria-label": "Views" }, tabs),
    h("span.pulse", { class: status.toLowerCase() }, status),
    h("button", { type: "button", onclick }, isPaused ? "Resume" : "Pause"),
  ]);
}

function draw() {
  drawHeader();
  const age = current.at && ` This is how things stood at ${current.at.toLocaleTimeString()}.`;
  patch(trouble, error && h("p.warning.bad", {}, error, age, !isPaused && " The page keeps trying."));
  const waiting = [heading(current.view.title), !error && h("p.note.late", {}, "Loading…")];
  patch(main, h("div", { key: current.path }, current.draw?.() ?? waiting));
  main.classList.toggle("stale", error !== "");
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  try {
    const loaded = await current.view.load();
    if (mine !== turn) return;
    Object.assign(current, { draw: loaded, at: new Date() });
    error = "";
  } catch (failure) {
    if (mine !== turn) return;
    error = failure instanceof Error ? failure.message : String(failure);
  }
  timer = setTimeout(poll, POLL_MS);
  draw();
  if (returnTo !== undefined) scrollTo(0, returnTo);
  returnTo = undefined;
}

function poll() {
  if (!document.hidden && !isPaused) refresh();
}

addEventListener("leave", () => scrolled.set(location.href, scrollY));
addEventListener("hashchange", ({ oldURL }) => {
  scrolled.set(oldURL, scrollY);
  returnTo = history.state?.isSeen ? scrolled.get(location.href) : undefined;
  history.replaceState({ isSeen: true }, "");
  if (href(parts()) !== current.path) {
    current = open();
    scrollTo(0, 0);
    main.focus({ preventScroll: true });
  }
  draw();
  // The link that was followed may be gone.
  if (document.activeElement === document.body) main.focus({ preventScroll: true });
  refresh();
});
addEventListener("adjust", () => {
  draw();
  turn++;
  clearTimeout(timer);
  timer = setTimeout(refresh, TYPING_MS);
});
addEventListener("redraw", draw);
document.addEventListener("visibilitychange", poll);
history.scrollRestoration = "manual";
history.replaceState({ isSeen: true }, "");
draw();
refresh();
