// What an author defines, and an automation's table as a trigger's settings.

/** @import * as sdk from "../index.d.ts" */
/** @typedef {sdk.Trigger<any, any, any>} Trigger */

import { kindOf, Refusal } from "./errors.js";
import { keyFault } from "./items.js";

const OPTIONS = ["settings", "fields", "secrets", "description", "poll", "onStarted", "onFinished"];
const HOST_KEYS = ["trigger_type", "repository", "prompt", "profile", "checkout"];
const VARIABLE = /^[A-Za-z_]\w*$/;
const TOML_DATE = "$__toml_private_datetime"; // the only key of the table that wraps a TOML date
export const BIG_INTEGER = "$__big_integer"; // the same, for the digits that a number would round
const PLAIN_ROUND = Object.freeze({ preview: false, limit: 100, repository: "" });

/** @type {typeof sdk.trigger} */
export const trigger = (/** @type {any} */ definition) => {
  if (!(definition?.poll?.length > 1)) return definition;
  /** @type {Trigger["poll"]} A test may leave the round out. */
  const poll = (settings, round = PLAIN_ROUND) => definition.poll(settings, round);
  return { __proto__: definition, ...definition, poll };
};

/** @type {typeof sdk.defineTriggers} */
export const defineTriggers = (definitions) => {
  /** @type {Map<string, Trigger>} */
  const triggers = new Map();
  for (const [property, given] of Object.entries(definitions)) {
    const name = property.replace(/(?<=[a-z\d])(?=[A-Z])|[-_]+/g, "-").toLowerCase();
    const one = typeof given === "function" ? { poll: given } : given;
    const mistake = triggers.has(name) ? `another is called "${name}" too` : mistakeIn(name, one);
    if (mistake) throw new TypeError(`trigger "${property}": ${mistake}.`);
    triggers.set(name, one);
  }
  if (!triggers.size) throw new TypeError("defineTriggers needs at least one trigger.");
  return triggers;
};

/**
 * @param {string} name
 * @param {Trigger} one
 */
function mistakeIn(name, one) {
  if (!/^(?=.*[a-z])[a-z\d]+(-[a-z\d]+)*$/.test(name)) {
    return "name it with ASCII letters and digits, as in openTickets. The host adds the alias";
  }
  if (typeof one?.poll !== "function") return "give a function, or trigger({ poll() {...} })";
  const unknown = Object.keys(one).find((option) => !OPTIONS.includes(option));
  if (unknown) return `"${unknown}" is not an option. Choose from ${OPTIONS.join(", ")}`;
  if (one.settings && !one.settings["~standard"]) {
    return "settings takes a Standard Schema, such as z.strictObject({...})";
  }
  if ([one.onStarted, one.onFinished].some((hook) => hook && typeof hook !== "function")) {
    return "onStarted and onFinished take a function";
  }
  const { fields = [], secrets = [] } = one;
  // The mistake to expect is a variable's value, so the message does not quote it.
  if (!Array.isArray(secrets) || !secrets.every((name) => VARIABLE.test(name ?? ""))) {
    return 'secrets takes the names of environment variables, as in ["ACME_TOKEN"]';
  }
  if (!Array.isArray(fields) || fields.some((field) => typeof field !== "string")) {
    return "fields takes a list of names";
  }
  const refused = fields.find(keyFault);
  return refused === undefined ? null : `the field "${refused}" ${keyFault(refused)}, so rename it`;
}

/**
 * An automation's table as the trigger's settings. Throws a Refusal with every problem.
 * @param {Trigger} one
 * @param {Record<string, unknown>} table
 */
export async function settingsOf(one, table) {
  const own = Object.entries(table).filter(([key]) => !HOST_KEYS.includes(key));
  const written = unwrap(Object.fromEntries(own));
  if (!one.settings && !own.some(([key]) => key.startsWith("task_"))) return written;
  const { check } = await import("./settings.js");
  const { value, problems } = await check(one, written);
  if (problems) throw new Refusal(problems.join("\n  "));
  return value;
}

/**
 * A copy, so that what one poll changes no other sees.
 * @param {any} value
 * @returns {any}
 */
function unwrap(value) {
  if (Array.isArray(value)) return value.map(unwrap);
  if (kindOf(value) !== "Object") return value;
  if (BIG_INTEGER in value) return BigInt(value[BIG_INTEGER]);
  const parts = Object.entries(value).map(([key, part]) => [key, unwrap(part)]);
  return value[TOML_DATE] ?? Object.fromEntries(parts);
}
