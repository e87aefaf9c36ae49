// @ts-check
// The list of applications, and one of them.

/** @import {Application} from "./api.js" */
import { get, getCluster, now } from "./api.js";
import { chips, Paging, resourceSwitch, search, select } from "./controls.js";
import { h } from "./dom.js";
import { Explainer } from "./explanation.js";
import { amounts, duration, number } from "./format.js";
import { executorsOverTime, jobLinks, rightSizes } from "./job.js";
import { applicationLink, link, params, queueLink, userLink } from "./route.js";
import { ago, badge, empty, facts, figure, heading, nothing, subheading, table } from "./widgets.js";

const STATES = [
  ["", "All states"],
  ["LIVE", "Not ended"],
  ["WAITING", "Waiting"],
  ["RUNNING", "Running"],
  ["SUSPENDED", "Suspended"],
  ["COMPLETED", "Completed"],
  ["FAILED", "Failed"],
];

/** @param {Application} app */
const hasEnded = ({ state }) => state === "COMPLETED" || state === "FAILED";
/** @param {Application} app */
const isFailure = ({ state }) => state === "FAILED" || state === "FAILING";

/** @param {Application} app */
function state(app) {
  const tone = isFailure(app) ? "bad" : app.state === "RUNNING" ? "good" : app.state === "SUBMITTED" ? "info" : "plain";
  const reason = app.reason && h("span.reason", { class: isFailure(app) ? "fails" : "waits" }, app.reason);
  return [badge(app.state, tone), " ", reason];
}

/** @param {Application} app */
function pods({ runningPods, waitingPods }) {
  if (runningPods + waitingPods === 0) return nothing();
  const waiting = waitingPods > 0 && h("span.waits", {}, `${number(waitingPods)} waiting`);
  return [runningPods > 0 && number(runningPods), runningPods > 0 && waiting && " + ", waiting];
}

/**
 * A job's author chooses the address, so only a web address becomes a link.
 * @param {Application} app
 */
function historyLink({ history }) {
  const isWeb = history !== null && /^https?:\/\//i.test(history);
  return isWeb && h("a", { href: history, target: "_blank", rel: "noopener noreferrer" }, "History");
}

/** @param {Application[]} apps */
export function applicationTable(apps) {
  return table("Applications", apps, (app) => `${app.namespace}/${app.name}/${app.id}`, [
    ["Application", (app) => [applicationLink(app), h("div.note", {}, app.namespace)], "name"],
    ["State", (app) => [state(app), app.message && h("div.note.brief", {}, app.message)], "prose"],
    ["Queue", (app) => queueLink(app.queue), "name"],
    ["User", (app) => userLink(app.user), "name"],
    ["Pods", pods, "number"],
    ["Requested", (app) => figure(app.requested), "number"],
    ["Charged", (app) => figure(app.charged), "number"],
    ["Submitted", (app) => ago(app.submitted), "number"],
    ["Open", (app) => h("div.links", {}, jobLinks(app)), "name"],
  ]);
}

export async function applicationsView() {
  const [filters, paging] = [params("search", "state", "queue", "user", "namespace"), new Paging()];
  const [apps] = await Promise.all([get("applications", { ...filters, ...paging.query }), getCluster("recent")]);
  const none = empty(
    "No applications yet",
    ["Apply a SparkApplication, run ", h("code", {}, "bobbin submit"), ", or give any pod "],
    [h("code", {}, "schedulerName: bobbin"), "."],
  );
  return () => [
    heading(
      ["Applications", h("span.note", {}, number(apps.total))],
      chips("queue", "user", "namespace"),
      search("Name, user, queue or reason"),
      select("State", "state", STATES),
      resourceSwitch(),
    ),
    paging.show(apps, applicationTable, none, filters),
  ];
}

/** @param {Application} app */
function details(app) {
  const { namespace, partition } = app;
  return [
    subheading("Details"),
    facts([
      ["Namespace", link(namespace, ["applications"], { namespace })],
      ["Queue", queueLink(app.queue)],
      ["User", userLink(app.user)],
      ["Partition", partition && link(partition, ["queues"], { partition })],
      ["Priority", app.priority],
      ["Kind", app.kind],
      ["Submitted", ago(app.submitted)],
      ["Waited", (app.started !== null || !hasEnded(app)) && duration((app.started ?? now()) - app.submitted)],
      ["Ran for", app.started !== null && duration((app.finished ?? now()) - app.started)],
      ["Ended", app.finished !== null && ago(app.finished)],
      ["ID", app.id && h("code.long", {}, app.id)],
      ["Driver", app.driverPod],
      ["Driver's node", app.driverNode && link(app.driverNode, ["nodes"], { search: app.driverNode })],
      ["Spark UI, inside the cluster", app.ui && h("code", {}, app.ui)],
      ["History Server", historyLink(app)],
      ["Tags", app.tags.join(", ")],
    ]),
    !hasEnded(app) && [
      subheading("Resources"),
      facts([
        ["Pods", pods(app)],
        ["Requested", amounts(app.requested)],
        ["Charged, after rounding", amounts(app.charged)],
        ["Pending", amounts(app.pending)],
      ]),
    ],
    app.sizes.map((size) => h("p.note", {}, size)),
  ];
}

/**
 * @param {string} namespace
 * @param {string} name
 */
export function applicationView(namespace, name) {
  const explainer = new Explainer({ kind: "application", namespace, name });
  return async () => {
    const [{ items }] = await Promise.all([get("applications", { namespace, name, limit: 10 }), getCluster("recent")]);
    const app = items.find((each) => each.name === name) ?? items.at(0);
    if (!app) {
      const back = link("See all applications", ["applications"]);
      return () => [heading(name), empty("There is no such application", "It may have been deleted. ", back)];
    }
    if (!hasEnded(app))
      explainer.follow(`${app.id} ${app.state} ${app.reason}`, app.state !== "RUNNING" || !!app.reason);
    const job = app.kind === "SparkApplication" && (await get("job", { namespace, name: app.name }));
    return () => [
      heading([h("span", {}, app.name), state(app)], jobLinks(app)),
      app.message && h("p.warning", { class: isFailure(app) ? "bad" : null }, app.message),
      !hasEnded(app) && explainer.draw(true, app.reason, app.sizes),
      job && [executorsOverTime(app, job), rightSizes(job)],
      details(app),
    ];
  };
}
