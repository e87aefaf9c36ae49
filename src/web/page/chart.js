// @ts-check
// Amounts over time, as steps.

import { h } from "./dom.js";
import { legend } from "./widgets.js";

/**
 * From `time` until the next step: `used`, with `pending` on top of it.
 * @typedef {{time: number, used: number, pending: number}} Step
 */

/** @param {number} time */
const clock = (time) => new Date(time).toLocaleTimeString();

/**
 * @param {string} label
 * @param {Step[]} steps The oldest first.
 * @param {[from: number, to: number]} span
 * @param {(amount: number) => string} show
 * @param {{names: Record<string, string>, line?: number, marks?: {time: number, text: string}[]}} more
 *   The legend, a level to draw across, and moments to point out.
 */
export function chart(label, steps, [from, to], show, { names, line = 0, marks = [] }) {
  const top = Math.max(line, ...steps.map(({ used, pending }) => used + pending)) || 1;
  const x = (/** @type {number} */ time) => Math.min(100, Math.max(0, (100 * (time - from)) / Math.max(to - from, 1)));
  const y = (/** @type {number} */ amount) => `${((100 * amount) / top).toFixed(2)}%`;
  const columns = steps.map(({ time, used, pending }, at) => {
    const [left, right] = [x(time), x(steps[at + 1]?.time ?? to)];
    const place = `left: ${left.toFixed(2)}%; width: ${(right - left).toFixed(2)}%`;
    const title = `${clock(time)}: ${show(used)}${pending > 0 ? `, and ${show(pending)} pending` : ""}`;
    return [
      used > 0 && h("i.used", { title, style: `${place}; bottom: 0; height: ${y(used)}` }),
      pending > 0 && h("i.pending", { title, style: `${place}; bottom: ${y(used)}; height: ${y(pending)}` }),
    ];
  });
  const peak = `at most ${show(Math.max(0, ...steps.map(({ used }) => used)))}`;
  return h(
    "figure.chart",
    { role: "img", "aria-label": `${label}: ${peak}` },
    h("div.line.note", {}, h("span", {}, show(top)), h("span", {}, `${names.used}: ${peak}`)),
    h(
      "div.bar.plot",
      {},
      columns,
      line > 0 && h("i.level", { style: `bottom: ${y(line)}` }),
      marks.map(({ time, text }) => h("i.above", { title: text, style: `left: ${x(time).toFixed(2)}%` })),
    ),
    h("div.line.note", {}, h("span", {}, clock(from)), h("span", {}, clock(to))),
    legend(names),
  );
}
