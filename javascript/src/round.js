// One automation's share of a poll round.

/** @import { Poll } from "../index.d.ts" */
/** @import { Trigger } from "./triggers.js" */

import { Refusal } from "./errors.js";
import { MOST_BYTES } from "./frames.js";
import { keyFault, toPairs } from "./items.js";
import { settingsOf } from "./triggers.js";

const ROOM = MOST_BYTES - 256; // the rest is for the envelope, a hook's included
const PLACEHOLDER = /\$\{((?:(?!\$\{)[^}\n])+)\}/g;

/** One automation's reading, and the names that its items did not fill. */
export class Round {
  sent = 0;
  /** @type {Set<string>} Of the prompt's `${name}`s. */
  unfilled = new Set();
  /** @type {Map<string, number>} How many items lacked each declared field. */
  #lacking = new Map();
  /** @type {Set<string>} */
  #fields = new Set();
  #declared;
  #items;
  #prompt;
  #inPrompt;

  /**
   * @param {Trigger} one
   * @param {Record<string, any>} table
   * @param {{ preview: unknown, limit: number }} asked
   */
  constructor(one, table, { preview, limit }) {
    const poll = { preview: Boolean(preview), limit, repository: table.repository ?? "" };
    this.#items = read(one, table, poll);
    this.#declared = one.fields ?? [];
    this.#prompt = String(table.prompt ?? "");
    const names = Array.from(this.#prompt.matchAll(PLACEHOLDER), ([, name = ""]) => name);
    this.#inPrompt = names.filter((name) => !keyFault(name));
  }

  /** The next item's pairs, or null. */
  async next() {
    const { done, value } = await this.#items.next();
    if (done) return null;
    const pairs = toPairs(value, this.#declared, (field) => {
      this.#lacking.set(field, (this.#lacking.get(field) ?? 0) + 1);
    });
    const keys = pairs.map(({ key }) => key);
    for (const key of keys) this.#fields.add(key);
    for (const name of this.#inPrompt) if (!keys.includes(name)) this.unfilled.add(name);
    this.sent++;
    return withinLimit(pairs);
  }

  async close() {
    await this.#items.return(undefined);
  }

  /** A sentence for each name that seems to be misspelt. */
  async mistakes() {
    if (!this.#lacking.size && !this.unfilled.size) return [];
    const { inItems, inPrompt } = await import("./spelling.js");
    const undeclared = [...this.#fields].filter((name) => !this.#declared.includes(name));
    const others = [...this.#fields].filter((name) => !this.unfilled.has(name));
    return [
      ...inItems(this.#lacking, this.sent, this.#prompt, undeclared),
      ...inPrompt(this.unfilled, this.#prompt, others),
    ];
  }
}

/**
 * A trigger as one stream of items, whichever way it gives them.
 * @param {Trigger} one
 * @param {Record<string, unknown>} table
 * @param {Poll} poll
 */
async function* read(one, table, poll) {
  for (;;) {
    /** @type {any} */
    const found = await one.poll(await settingsOf(one, table), poll);
    if (found == null) return;
    if (isCollection(found)) {
      for await (const item of found) if (item != null) yield item;
      return;
    }
    yield found;
  }
}

/** @param {any} value */
function isCollection(value) {
  if (typeof value !== "object" || value instanceof Map) return false;
  return Symbol.iterator in value || Symbol.asyncIterator in value;
}

/** @param {{ key: string, value: string }[]} pairs */
function withinLimit(pairs) {
  const size = Buffer.byteLength(JSON.stringify(pairs));
  if (size <= ROOM) return pairs;
  const largest = pairs.reduce((a, b) => (b.value.length > a.value.length ? b : a));
  throw new Refusal(
    `the item has ${size} bytes, over the host's limit of 16 MiB. Its largest field is ` +
      `"${largest.key}": shorten it, or send a path or URL instead.`,
  );
}
