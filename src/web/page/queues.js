// @ts-check
// The partitions with their queues, and one queue.

/** @import {Cluster, Holders, Partition, Policy, Queue, Trend, Usage} from "./api.js" */
import { get, getCluster } from "./api.js";
import { applicationTable } from "./applications.js";
import { chart } from "./chart.js";
import { Paging, resourceSwitch, search, toggle } from "./controls.js";
import { h } from "./dom.js";
import { Explainer } from "./explanation.js";
import { amount, amounts, count, number, percent } from "./format.js";
import { userTable } from "./lists.js";
import { filter, here, link, param, resource, userLink } from "./route.js";
import { foldButtons, queueBadges, tree } from "./tree.js";
import { badge, bar, empty, facts, figure, heading, subheading, table } from "./widgets.js";

/** @param {Partition | Queue} of */
const warnings = (of) => of.warnings.map((text) => h("p.warning", {}, text));

/**
 * The one that the address names, else the one that matters most.
 * @param {Partition[]} partitions
 * @param {(partition: Partition) => number} weight
 */
function shown(partitions, weight) {
  const named = partitions.find(({ name }) => name === param("partition"));
  return named ?? partitions.toSorted((a, b) => weight(b) - weight(a)).at(0);
}

/**
 * @param {Partition} partition
 * @param {boolean} isCurrent
 */
function card({ name, nodes, unusableNodes, exclusive, scalesTo, ...all }, isCurrent) {
  const by = resource();
  const [total, used, pending] = [all.total[by], all.used[by], all.pending[by]];
  const notes = [
    count(nodes, "node"),
    unusableNodes > 0 && `${number(unusableNodes)} unusable`,
    scalesTo && `scales to ${amount(by, scalesTo[by])}`,
    pending > 0 && `${amount(by, pending)} pending`,
  ];
  return h(
    "a.card",
    { key: name, href: here({ partition: name, queuesPage: null }), "aria-current": isCurrent },
    h("span.line", {}, h("strong", {}, name), !exclusive && name !== "default" && badge("Shared")),
    h("span.line", {}, h("span", {}, h("b", {}, amount(by, used)), ` of ${amount(by, total)}`), percent(used, total)),
    bar(total || 1, [
      ["room", 0, total || 1],
      ["used", 0, used],
      ["pending", used, used + pending],
    ]),
    h("span.note", {}, notes.filter(Boolean).join(" · ")),
  );
}

/**
 * What a new installation lacks, if anything.
 * @param {Cluster} cluster
 * @param {Partition} partition
 */
function firstSteps({ queues }, partition) {
  if (partition.nodes === 0 && !partition.scalesTo) {
    const advice =
      "Its queues have nothing to share. A node is in the NodePartition that selects it, or else in default.";
    return empty(`The partition ${partition.name} has no nodes`, advice);
  }
  if (queues.some(({ path }) => path !== "root" && path !== "root.default")) return null;
  const advice = "Every job goes to root.default. To divide the cluster, apply a Queue, such as ";
  const example = [h("code", {}, "root.etl"), " with ", h("code", {}, "capacity: 60%")];
  return empty("One queue has everything", advice, example, ".");
}

export async function queuesView() {
  const cluster = await getCluster("fresh");
  return () => {
    const partition = shown(cluster.partitions, ({ name, nodes }) => nodes && (name === "default" ? 2 : 1));
    const isBusyOnly = param("busy") !== "";
    const busy = toggle("Busy only", isBusyOnly, () => filter({ busy: isBusyOnly ? null : 1 }));
    const top = heading("Queues", search("Find a queue"), busy, foldButtons(), resourceSwitch());
    if (!partition) return [top, empty("No partitions", "Queues get their capacity when the cluster has a node.")];
    const cards = cluster.partitions.map((each) => card(each, each === partition));
    const queues = [tree(cluster.queues, partition, "root"), firstSteps(cluster, partition)];
    return [top, h("nav.cards", { "aria-label": "Partitions" }, cards), warnings(partition), queues];
  };
}

/**
 * @param {Policy} policy
 * @param {Usage | undefined} usage
 */
function policyFacts(policy, usage) {
  return facts([
    ["Ordering", policy.ordering],
    ["Minimum user limit", `${policy.minimumUserLimitPercent}%`],
    ["User limit factor", policy.userLimitFactor ?? "no ceiling"],
    ["Parallel applications", policy.maxParallelApps ?? "no limit"],
    ["Maximum applications", number(policy.maximumApplications)],
    ["Default priority", policy.defaultPriority],
    ["Default partition", policy.defaultPartition],
    ["Preemptable", policy.preemptable ? "yes" : "no"],
    ["Drivers hold", usage && amounts(usage.drivers)],
    ["Driver limit", usage && amounts(usage.driverLimit)],
    ["Reserved", usage && amounts(usage.reserved)],
  ]);
}

/**
 * @param {Trend[string]} points
 * @param {Usage} usage
 * @param {number} now
 */
function lastHours(points, usage, now) {
  const [by, minute] = [resource(), 60_000];
  const all = [...points, { time: now, ...usage }];
  const steps = all.map(({ time, used, pending }) => ({ time, used: used[by], pending: pending[by] }));
  const from = Math.max(now - 360 * minute, Math.min(steps[0].time, now - 10 * minute));
  const more = { names: { used: "Used", pending: "Pending", level: "Guarantee" }, line: usage.guaranteed[by] };
  return [subheading("The last hours"), chart("Use over time", steps, [from, now], (n) => amount(by, n), more)];
}

/**
 * @param {Holders[string]} users
 * @param {Usage} usage
 */
function holderTable(users, { used }) {
  const by = resource();
  const holding = Object.entries(users).filter(([, held]) => held[by] > 0);
  const rows = holding.toSorted(([, a], [, b]) => b[by] - a[by]).slice(0, 5);
  return (
    rows.length > 0 && [
      subheading("Who holds most of it"),
      table("Largest holders", rows, ([name]) => name, [
        ["User", ([name]) => userLink(name), "name"],
        [
          "Of all that it uses",
          ([, held]) =>
            bar(used[by], [
              ["room", 0, used[by]],
              ["used", 0, held[by]],
            ]),
          "gauge",
        ],
        ["Holds", ([, held]) => figure(held), "number"],
        ["Share", ([, held]) => percent(held[by], used[by]), "number"],
      ]),
    ]
  );
}

/** @param {Queue} queue */
function trail(queue) {
  const names = queue.path.split(".");
  const above = names.slice(0, -1).map((name, at) => [link(name, ["queues", names.slice(0, at + 1).join(".")]), "."]);
  return [h("span", {}, above, names.at(-1)), queueBadges(queue)];
}

/** @param {string} path */
export function queueView(path) {
  const explainer = new Explainer({ kind: "queue", name: path });
  return async () => {
    const [userPaging, paging] = [new Paging("usersPage", 10), new Paging("page", 25)];
    const [cluster, users, apps, trend, holders] = await Promise.all([
      getCluster("fresh"),
      get("users", { queue: path, ...userPaging.query }),
      get("applications", { queue: path, state: "LIVE", ...paging.query }),
      get("trend", { queue: path }),
      get("holders", { queue: path }),
    ]);
    const isWaiting = apps.items.some(({ reason }) => reason);
    explainer.follow(String(isWaiting), isWaiting, false);
    const queue = cluster.queues.find((each) => each.path === path);
    if (!queue) {
      const back = link("See all queues", ["queues"]);
      return () => [heading(path), empty("There is no such queue", back)];
    }
    const partitions = cluster.partitions.filter(({ name }) => Object.hasOwn(queue.partitions, name));
    return () => {
      const partition = shown(partitions, ({ name }) => queue.partitions[name].guaranteed.memory);
      const usage = partition && queue.partitions[partition.name];
      const choices = partitions.map(({ name }) =>
        toggle(name, name === partition?.name, () => filter({ partition: name })),
      );
      const choice = choices.length > 1 && h("div.switch", { role: "group", "aria-label": "Partition" }, choices);
      const withEnded = link("Include ended ones", ["applications"], { queue: path });
      return [
        heading(trail(queue), choice, resourceSwitch()),
        warnings(queue),
        partition && tree(cluster.queues, partition, path),
        explainer.draw(isWaiting || queue.waitingApps > 0),
        usage && [
          lastHours(trend[partition.name] ?? [], usage, cluster.time),
          holderTable(holders[partition.name] ?? {}, usage),
        ],
        queue.policy && [subheading("Policy"), policyFacts(queue.policy, usage)],
        subheading("Users"),
        userPaging.show(users, userTable, empty("Nobody holds or wants anything here")),
        subheading("Applications", withEnded),
        paging.show(apps, applicationTable, empty("Nothing runs or waits here")),
      ];
    };
  };
}
