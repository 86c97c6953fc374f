// Items as pairs of text. The host identifies a task by the hash of that text, and
// protocol/vectors/pairs.json holds it equal to what the Python SDK writes.

import { INVALID_PARAMS, kindOf, Refusal, summarize } from "./errors.js";

/**
 * Every declared field is sent: a prompt that names a missing one stops the whole host.
 * @param {any} item
 * @param {readonly string[]} declared
 * @param {(field: string) => void} lacks Is told of each declared field that the item lacks.
 */
export function toPairs(item, declared = [], lacks = () => {}) {
  if (!isItem(item)) throw new Refusal(`give each item as an object, not ${kindOf(item)}.`);
  /** @type {Map<string, string>} */
  const texts = new Map();
  for (const [key, value] of members(item)) {
    const fault = texts.has(key) ? "is repeated" : keyFault(key);
    if (fault) throw new Refusal(`key "${key}" ${fault}, which the host refuses. Rename it.`);
    texts.set(key, textOf(key, value));
  }
  for (const key of declared) {
    if (texts.has(key)) continue;
    // A getter of its class is not among its members.
    const value = item instanceof Map || key in {} ? undefined : Reflect.get(item, key);
    if (value === undefined) lacks(key);
    texts.set(key, textOf(key, value));
  }
  return Array.from(texts, ([key, value]) => ({ key, value }));
}

/**
 * @param {string} key
 * @param {unknown} value
 */
function textOf(key, value) {
  try {
    const data = plain(value);
    // A NUL cannot be in the agent's command line.
    return (typeof data === "string" ? data : json(data)).replaceAll("\0", "\ufffd");
  } catch (error) {
    const endless = error instanceof RangeError;
    throw new Refusal(`field "${key}": ${endless ? "it contains itself" : summarize(error)}`);
  }
}

/**
 * Why the host refuses an item with this key, in the host's words.
 * @param {string} key
 */
export function keyFault(key) {
  if (key === "automation" || key === "repository") return "collides with a host template variable";
  if (!key || key.includes("}") || key.includes("${")) {
    return "cannot be used as a template placeholder";
  }
  return null;
}

/**
 * An object or a Map. Lists, promises, dates and the like would come out with no fields.
 * @param {unknown} value
 * @returns {value is object}
 */
function isItem(value) {
  return value instanceof Map || kindOf(value) === "Object";
}

/**
 * @param {object} table
 * @returns {[string, unknown][]}
 */
function members(table) {
  return (table instanceof Map ? [...table] : Object.entries(table))
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => [String(key).toWellFormed(), value]);
}

/**
 * Whatever JSON writes as a string becomes one, so that a field has it without quotes.
 * @param {any} value
 * @returns {unknown}
 */
function plain(value) {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  if (value instanceof Date && Number.isNaN(value.getTime())) {
    throw new Refusal("it is an invalid Date. Give null for a date that is not known.");
  }
  const data = typeof value?.toJSON === "function" ? value.toJSON() : value;
  if (typeof data === "number" && !Number.isFinite(data)) return String(data);
  return typeof data === "string" ? data.toWellFormed() : (data ?? null);
}

/**
 * Compact, with keys in the order of their code points, which is that of their UTF-8.
 * @param {unknown} data
 * @returns {string}
 */
function json(data) {
  if (typeof data === "string") return JSON.stringify(data);
  if (typeof data === "number" && data !== 0 && Math.abs(data) < 1e-4) {
    return data.toExponential().replace(/e-(\d)$/, "e-0$1"); // as Python writes it
  }
  if (data === null || ["number", "bigint", "boolean"].includes(typeof data)) return String(data);
  if (Array.isArray(data) || data instanceof Set) {
    return `[${Array.from(data, (part) => json(plain(part))).join(",")}]`;
  }
  if (!isItem(data)) {
    const advice = data instanceof Promise ? "Await it" : "Turn it into text or plain data";
    throw new Refusal(`a value of type ${kindOf(data)} cannot be written. ${advice} first.`);
  }
  const sorted = members(data).sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
  return `{${sorted.map(([key, part]) => `${json(key)}:${json(plain(part))}`).join(",")}}`;
}

/**
 * The item that a hook gets.
 * @param {any} params
 */
export function textsOf({ values }) {
  if (!Array.isArray(values) || !values.every(isItem)) {
    throw new Refusal("values must be a list of {key, value}", INVALID_PARAMS);
  }
  return Object.fromEntries(values.map((/** @type {any} */ pair) => [pair.key, pair.value]));
}
