// @ts-check
// The operator's routes. The types are those of src/view/overview, and the engine's reports.

/**
 * @typedef {"memory" | "cpu"} Resource
 * @typedef {Record<Resource, number> & Record<string, number>} Amounts
 * @typedef {{version: string, time: number, partitions: Partition[], queues: Queue[]}} Cluster
 * @typedef {{name: string, nodes: number, unusableNodes: number, exclusive: boolean, total: Amounts,
 *   scalesTo: Amounts?, used: Amounts, pending: Amounts, warnings: string[]}} Partition
 * @typedef {{path: string, leaf: boolean, automatic: boolean, state: string, activeApps: number,
 *   waitingApps: number, runningPods: number, partitions: Record<string, Usage>, policy: Policy?,
 *   warnings: string[]}} Queue
 * @typedef {Record<"guaranteed" | "maximum" | "used" | "reserved" | "pending" | "drivers" | "driverLimit",
 *   Amounts>} Usage
 * @typedef {{ordering: string, userLimitFactor: number?, minimumUserLimitPercent: number,
 *   maximumApplications: number, maxParallelApps: number?, defaultPartition: string?,
 *   defaultPriority: number, preemptable: boolean}} Policy
 * @typedef {{name: string, queue: string, partition: string, weight: number, used: Amounts,
 *   pending: Amounts, limit: Amounts, aboveLimit: boolean, drivers: Amounts, driverLimit: Amounts,
 *   activeApps: number, waitingApps: number}} User
 * @typedef {{namespace: string, name: string, id: string, kind: string, state: string, reason: string?,
 *   message: string?, queue: string, user: string, priority: number?, submitted: number, started: number?,
 *   finished: number?, partition: string?, driverPod: string?, driverNode: string?, runningPods: number,
 *   waitingPods: number, requested: Amounts, charged: Amounts, pending: Amounts, sizes: string[],
 *   ui: string?, history: string?, tags: string[]}} Application
 * @typedef {{name: string, partition: string, state: string, allocatable: Amounts, used: Amounts,
 *   foreign: Amounts, free: Amounts, pods: number, shuffleService: boolean}} ClusterNode
 * @typedef {{time: number, namespace: string, pod: string, queue: string, partition: string,
 *   claimantQueue: string, outcome: string, lostTaskSeconds: number | null, message: string}} Preemption
 * @typedef {{name: string, outcome: "passes" | "blocks" | "fails", detail: string}} Check
 * @typedef {{queue: string, place: number, of: number, ahead: string[]}} Line
 * @typedef {{namespace: string, name: string, queue: string, user: string, holds: Amounts}} Holder
 * @typedef {{summary: string[], pod: string?, reason: string?, message: string?, checks: Check[],
 *   line: Line?, holders: Holder[], holderCount: number,
 *   remedies: {summary: string, commands: string[]}[]}} Explanation
 * @typedef {{job: string, id: string, executor: string, created: number, uid: string, node: string}} Log
 * @typedef {{pods: number, chargedMiB: number, peakMemoryMiB: number, peakHeapMiB: number, cores: number,
 *   peakBusyCores?: number, averageMillicores: number, suggestedHeapMiB?: number, suggestedCores?: number,
 *   suggestedOverheadMiB?: number, slotsSaved?: number}} RoleUsage
 * @typedef {{executorHistory: {time: string, running: number, pending: number}[],
 *   executorLosses: {podName: string, time: string, reason: string, claimantQueue?: string, message: string}[],
 *   preempted: {executors: number, lostTaskSeconds: number}?, usage: Record<string, RoleUsage>?}} Job
 * @typedef {Record<string, {time: number, used: Amounts, pending: Amounts}[]>} Trend
 * @typedef {Record<string, Record<string, Amounts>>} Holders
 * @typedef {Record<string, string | number | null | undefined>} Query
 */

/**
 * @template T
 * @typedef {{total: number, items: T[]}} Page
 */

/**
 * @typedef {{cluster: Cluster, applications: Page<Application>, users: Page<User>,
 *   nodes: Page<ClusterNode>, preemptions: Page<Preemption>, explain: Explanation, job: Job, logs: Log[],
 *   ui: {origin: string, path: string}, trend: Trend, holders: Holders}} Answers
 */

const TIMEOUT_MS = 15_000;

/**
 * A query string with its `?`, of the values that are not empty.
 * @param {Query} query
 */
export function queryString(query) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

/**
 * Fails with a message that is fit to show.
 * @param {string} route
 * @param {Query} query
 */
export async function getText(route, query) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(`api/v1/${route}${queryString(query)}`, { signal, cache: "no-store" }).catch(() => null);
  if (!response) throw new Error("The operator can't be reached. Has the port-forward or the proxy ended?");
  if (response.ok) return response.text();
  const body = await response.json().catch(() => null);
  throw new Error(`The operator gave no data (HTTP ${response.status}): ${body?.message ?? "no reason given"}.`);
}

/**
 * @template {keyof Answers} Route
 * @param {Route} route
 * @param {Query} query
 * @returns {Promise<Answers[Route]>}
 */
export async function get(route, query = {}) {
  return JSON.parse(await getText(route, query));
}

/** @type {{cluster: Cluster, at: number} | undefined} */
let last;

/**
 * The cluster is large, so a view that needs only its names and its clock takes an older one.
 * @param {"fresh" | "recent"} need
 */
export async function getCluster(need) {
  if (!last || need === "fresh" || Date.now() - last.at > 30_000) {
    last = { cluster: await get("cluster"), at: Date.now() };
  }
  return last.cluster;
}

/** The time by the operator's clock, which the browser's need not match. */
export function now() {
  return Date.now() + (last ? last.cluster.time - last.at : 0);
}
