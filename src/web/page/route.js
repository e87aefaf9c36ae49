// @ts-check
// The address's fragment, `#/VIEW/NAME?FILTER=VALUE`, holds all that a link must bring back.

/** @import {Query, Resource} from "./api.js" */
import { queryString } from "./api.js";
import { h } from "./dom.js";

function fragment() {
  const [path, ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return { path, query: new URLSearchParams(query.join("?")) };
}

/** The view's name, then the names of what it shows. */
export function parts() {
  const given = fragment().path.split("/").filter(Boolean);
  try {
    return given.map(decodeURIComponent);
  } catch {
    return given;
  }
}

/** @param {string} name */
export function param(name) {
  return fragment().query.get(name) ?? "";
}

/** @param {string[]} names */
export function params(...names) {
  return Object.fromEntries(names.map((name) => [name, param(name)]));
}

/** @returns {Resource} */
export function resource() {
  return param("by") === "cpu" ? "cpu" : "memory";
}

/**
 * @param {string[]} path
 * @param {Query} query
 */
export function href(path, query = {}) {
  return `#/${path.map(encodeURIComponent).join("/")}${queryString(query)}`;
}

/**
 * This view's address, with these filters changed.
 * @param {Query} changes
 */
export function here(changes) {
  return href(parts(), { ...Object.fromEntries(fragment().query), ...changes });
}

/**
 * Changes the address. Back undoes each change, but a search that is being typed counts as one.
 * @param {Query} changes
 */
export function adjust(changes) {
  const isTyping = "search" in changes;
  const state = { isSeen: true, isTyping };
  dispatchEvent(new Event("leave"));
  if (isTyping && history.state?.isTyping) history.replaceState(state, "", here(changes));
  else history.pushState(state, "", here(changes));
  dispatchEvent(new Event("adjust"));
}

/**
 * As `adjust`, and goes back to the first page.
 * @param {Query} changes
 */
export function filter(changes) {
  adjust({ page: null, queuesPage: null, ...changes });
}

/**
 * @param {string} text
 * @param {string[]} path
 * @param {Query} query
 */
export function link(text, path, query = {}) {
  return h("a", { href: href(path, query) }, text);
}

/** @param {string} path */
export function queueLink(path) {
  return path && link(path, ["queues", path]);
}

/** @param {string} user */
export function userLink(user) {
  return user && link(user, ["applications"], { user });
}

/** @param {{namespace: string, name: string}} app */
export function applicationLink({ namespace, name }) {
  return link(name, ["applications", namespace, name]);
}
