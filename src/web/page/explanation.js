// @ts-check
// Why something waits. The operator tries each remedy on a copy of its state, so this is never polled.

/** @import {Check, Explanation, Line, Query} from "./api.js" */
/** @import {Child} from "./dom.js" */
import { get } from "./api.js";
import { h, redraw } from "./dom.js";
import { amounts, number } from "./format.js";
import { applicationLink, queueLink, userLink } from "./route.js";
import { badge, subheading, table } from "./widgets.js";

/** @type {Record<Check["outcome"], Child>} */
const OUTCOMES = { passes: badge("Passes", "good"), blocks: badge("Blocks", "bad"), fails: badge("Fails too", "warn") };

/** @param {Check} check */
function check({ name, outcome, detail }) {
  return h("li", { class: outcome }, OUTCOMES[outcome], h("strong", {}, name), h("span", {}, detail));
}

/** @param {Line} line */
function place({ queue, place, of, ahead }) {
  const links = ahead.map((key, index) => {
    const [namespace, ...name] = key.split("/");
    return [index === 0 ? " Ahead of it: " : ", ", applicationLink({ namespace, name: name.join("/") })];
  });
  return h("p", {}, `Number ${number(place)} of ${number(of)} waiting in `, queueLink(queue), ".", links);
}

/** @param {Explanation} explanation */
function holderTable({ holders, holderCount }) {
  const more = holderCount > holders.length && ` (the largest ${holders.length} of ${number(holderCount)})`;
  return [
    h("h3", {}, "Who holds the room", more),
    table("Holders", holders, (holder) => `${holder.namespace}/${holder.name}`, [
      ["Application", applicationLink, "name"],
      ["Queue", (holder) => queueLink(holder.queue), "name"],
      ["User", (holder) => userLink(holder.user), "name"],
      ["Holds", (holder) => amounts(holder.holds), "number"],
    ]),
  ];
}

export class Explainer {
  /** @type {{explanation?: Explanation, error?: string, at: Date, standing: string} | undefined} */
  #answer;
  #isAsking = false;
  #hasAsked = false;
  #isWaiting = false;
  #standing = "";
  /** @type {{text: string, outcome: string} | undefined} */
  #copied;

  /** @param {Query} subject */
  constructor(subject) {
    this.subject = subject;
  }

  /**
   * Asks the first time. After that, a change marks the answer as old, or removes it if nothing waits any more.
   * @param {string} standing What is known of the subject now.
   * @param {boolean} isWaiting
   * @param {boolean} asksFirst
   */
  follow(standing, isWaiting, asksFirst = true) {
    [this.#standing, this.#isWaiting] = [standing, isWaiting];
    if (asksFirst && !this.#hasAsked) this.#ask();
  }

  async #ask() {
    if (this.#isAsking) return;
    this.#isAsking = true;
    this.#hasAsked = true;
    redraw();
    const standing = this.#standing;
    const answer = await get("explain", this.subject).then(
      (explanation) => ({ explanation }),
      (/** @type {Error} */ error) => ({ error: error.message }),
    );
    this.#answer = { ...answer, at: new Date(), standing };
    this.#isAsking = false;
    this.#copied = undefined;
    redraw();
  }

  /** @param {string} text */
  #command(text) {
    const onclick = async (/** @type {Event} */ { target }) => {
      try {
        await navigator.clipboard.writeText(text);
        this.#copied = { text, outcome: "Copied" };
      } catch {
        // Over plain HTTP, only localhost has a clipboard.
        const code = target instanceof Element && target.previousElementSibling;
        if (code) getSelection()?.selectAllChildren(code);
        this.#copied = { text, outcome: "Selected" };
      }
      redraw();
    };
    const label = this.#copied?.text === text ? this.#copied.outcome : "Copy";
    const button = h("button", { type: "button", "aria-live": "polite", onclick }, label);
    return h("div.command", {}, h("code", {}, text), button);
  }

  /**
   * @param {Explanation} explanation
   * @param {string?} said
   * @param {string[]} shown
   */
  #body(explanation, said, shown) {
    const { summary, pod, reason, message, checks, line, holders, remedies } = explanation;
    const offers = remedies.map((remedy) =>
      h("li", {}, remedy.summary, remedy.commands.length > 0 && this.#command(remedy.commands.join("\n"))),
    );
    return [
      h("p", {}, summary.filter((sentence) => !shown.includes(sentence)).join(" ")),
      message && reason !== said && h("p.warning", {}, message),
      line && place(line),
      checks.length > 0 && [h("h3", {}, "Checks", pod && ` for ${pod}`), h("ol.checks", {}, checks.map(check))],
      offers.length > 0 && [h("h3", {}, "Any one of these would start it"), h("ol.remedies", {}, offers)],
      holders.length > 0 && holderTable(explanation),
    ];
  }

  /**
   * @param {boolean} isOffered Whether to show the button before anything has been asked.
   * @param {string?} said A reason whose message the view shows already.
   * @param {string[]} shown Sentences that it shows already.
   */
  draw(isOffered, said = null, shown = []) {
    if (!this.#isWaiting && this.#answer?.standing !== this.#standing) this.#answer = undefined;
    const answer = this.#answer;
    if (!isOffered && !answer) return null;
    const status = this.#isAsking ? "Asking…" : answer && `As of ${answer.at.toLocaleTimeString()}`;
    const isOld = answer && answer.standing !== this.#standing;
    const button = { type: "button", "aria-disabled": this.#isAsking, onclick: () => this.#ask() };
    return h(
      "section.explanation",
      { "aria-label": "Explanation" },
      subheading(
        "Explanation",
        h("span.note", { role: "status" }, isOld && [badge("Out of date", "warn"), " "], status),
        h("button", button, answer ? "Explain again" : "Explain"),
      ),
      !answer && h("p.note", {}, "What blocks, who holds the room, and what would help."),
      answer?.error && h("p.warning.bad", {}, answer.error),
      answer?.explanation && this.#body(answer.explanation, said, shown),
    );
  }
}
