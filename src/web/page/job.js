// @ts-check
// What an application leaves behind: its executors over time, its sizes, its logs and its Spark UI.

/** @import {Application, Job, Log, RoleUsage} from "./api.js" */
import { get, getText, now } from "./api.js";
import { chart } from "./chart.js";
import { select } from "./controls.js";
import { h } from "./dom.js";
import { amount, count, duration, number } from "./format.js";
import { applicationLink, href, link, param, queueLink } from "./route.js";
import { ago, badge, empty, heading, nothing, subheading, table } from "./widgets.js";

const TAIL = 1000;

/**
 * With a webhook, the id of plain pods is USER/QUEUE/ID.
 * @param {Application} app
 */
const sparkId = ({ id }) => id.split("/").at(-1) ?? id;

/** @param {Application} app */
export function jobLinks(app) {
  if (app.started === null && app.driverPod === null) return [];
  const { namespace, name, kind } = app;
  const logs = link("Logs", ["logs", namespace, kind === "SparkApplication" ? name : sparkId(app)]);
  const tab = { href: href(["ui", namespace, sparkId(app)]), target: "_blank", rel: "noopener" };
  return [logs, " ", app.driverPod && h("a", tab, "Spark UI")];
}

/**
 * @param {Application} app
 * @param {Job} job
 */
export function executorsOverTime(app, { executorHistory, executorLosses, preempted }) {
  if (executorHistory.length + executorLosses.length === 0) return null;
  const steps = executorHistory.map(({ time, running, pending }) => ({
    time: Date.parse(time),
    used: running,
    pending,
  }));
  const from = Math.min(app.started ?? now(), steps.at(0)?.time ?? now());
  const marks = executorLosses
    .map(({ time, podName, reason }) => ({ time: Date.parse(time), text: `${podName}: ${reason}` }))
    .filter(({ time }) => time >= from);
  const names = { used: "Running", pending: "Pending", above: "Lost" };
  const lost = preempted && `, at a cost of ${duration(preempted.lostTaskSeconds * 1000)} of task time.`;
  return [
    subheading("Executors"),
    chart("Executors over time", steps, [from, app.finished ?? now()], number, { names, marks }),
    preempted && h("p", {}, `Preemption took ${count(preempted.executors, "executor")}`, lost),
    executorLosses.length > 0 &&
      table("Lost executors", executorLosses, (loss) => loss.podName, [
        ["Executor", (loss) => h("div", {}, loss.podName), "name"],
        ["When", (loss) => ago(Date.parse(loss.time)), "number"],
        ["Cause", (loss) => badge(loss.reason, loss.reason === "Preempted" ? "warn" : "bad")],
        ["For", (loss) => queueLink(loss.claimantQueue ?? ""), "name"],
        ["Why", (loss) => h("span.note", {}, loss.message), "prose"],
      ]),
  ];
}

/** @param {Job} job */
export function rightSizes({ usage }) {
  const rows = Object.entries(usage ?? {});
  const memory = (/** @type {number} */ mib) => amount("memory", mib * 2 ** 20);
  /** @type {(row: [string, RoleUsage]) => string} */
  const busy = ([, { peakBusyCores: peak, averageMillicores, cores }]) =>
    `${peak === undefined ? "" : `${peak} at most, `}${(averageMillicores / 1000).toFixed(2)} on average, of ${cores}`;
  /** @type {(row: [string, RoleUsage]) => string} */
  const enough = ([, { suggestedHeapMiB: heap, suggestedOverheadMiB: overhead, suggestedCores: cores }]) =>
    [heap && `memory: ${heap}m, memoryOverhead: ${overhead}m`, cores && `cores: ${cores}`].filter(Boolean).join(", ") ||
    "No advice";
  return (
    rows.length > 0 && [
      subheading("Charged and used"),
      table("Charged and used", rows, ([role]) => role, [
        ["Pods", ([role, { pods }]) => count(pods, role), "name"],
        ["Charged", ([, each]) => memory(each.chargedMiB), "number"],
        ["Peak memory", ([, each]) => memory(each.peakMemoryMiB), "number"],
        ["Peak heap", ([, each]) => memory(each.peakHeapMiB), "number"],
        ["Busy cores", busy],
        ["Would have done", enough],
        ["Slots saved", ([, each]) => each.slotsSaved ?? nothing(), "number"],
      ]),
    ]
  );
}

/** @param {Log} log */
function logName({ id, executor, node }) {
  const reruns = /^bobbin-\w+-(\d+)$/.exec(id)?.[1] ?? 0;
  return `Attempt ${Number(reruns) + 1}, ${executor === "driver" ? executor : `executor ${executor}`}, on ${node}`;
}

/**
 * @param {string} namespace
 * @param {string} name
 */
export function logsView(namespace, name) {
  return async () => {
    const logs = await get("logs", { namespace, name });
    const newest = logs.toSorted((a, b) => b.created - a.created);
    const shown =
      logs.find(({ uid }) => uid === param("pod")) ??
      newest.find(({ executor }) => executor === "driver") ??
      logs.at(0);
    const title = h("span", {}, "Logs of ", applicationLink({ namespace, name }));
    if (!shown) return () => [heading(title), empty("No log is kept", "Nothing is printed yet, or it has expired.")];
    const text = await getText("log", { namespace, job: shown.job, uid: shown.uid, tail: TAIL });
    const choices = logs.map((log) => [log === shown ? param("pod") : log.uid, logName(log)]);
    return () => [
      heading(title, select("Log", "pod", choices)),
      h(
        "p.note",
        {},
        `The last ${number(TAIL)} lines. For all, run `,
        h("code", {}, `bobbin logs ${namespace}/${name}`),
      ),
      h("pre.sheet.log", { key: shown.uid, tabindex: 0, "aria-label": "Log text" }, text),
    ];
  };
}

/**
 * A link that lasts: it takes a new ticket each time, and goes on to the gateway.
 * @param {string} namespace
 * @param {string} id
 */
export function uiView(namespace, id) {
  let hasLeft = false;
  return async () => {
    // Going again would cancel a page that is slow to load.
    if (hasLeft) return () => heading("Spark UI");
    const { origin, path } = await get("ui", { namespace, name: id });
    // The page may not call another origin, so an image shows whether anything is there.
    const isServed =
      !/^http:\/\/localhost\b/.test(origin) ||
      (await new Promise((resolve) => {
        const [onload, onerror] = [() => resolve(true), () => resolve(false)];
        Object.assign(new Image(), { onload, onerror, src: `${origin}/icon.svg?${Date.now()}` });
      }));
    hasLeft = isServed;
    if (isServed) location.replace(`${origin}${path}`);
    const advice = [
      "Run ",
      h("code", {}, `bobbin ui --namespace ${namespace}`),
      " on this machine. This page then goes on by itself.",
    ];
    return () => [heading("Spark UI"), !isServed && empty(`Nothing answers at ${origin}`, advice)];
  };
}
