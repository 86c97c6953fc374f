// All that a poll round needs, in one module. The host starts a process for every round and every
// hook, and each further module would add 2% to a start. The rest is imported when it is used.

/** @import * as sdk from "../index.d.ts" */
/** @import { About, Poll, Triggers } from "../index.d.ts" */
/** @typedef {sdk.Trigger<any, any, any>} Trigger */

// ---- Errors

// Codes of error replies. The host only prints them.
const PARSE_ERROR = -32700;
const INVALID_REQUEST = -32600;
const METHOD_NOT_FOUND = -32601;
const INVALID_PARAMS = -32602;
const WRONG_VERSION = -32001;
const FAILED = -32002;
const UNKNOWN_TRIGGER = -32003;
// What `curupira-sdk wrap` takes as a request for a wait, a skip or a failure.
const RETRY_LATER = -32029;
const SKIP = -32030;
const WORK_FAILED = -32031;
const WRAP_CLIENT = "curupira-sdk-wrap";

export class RetryLater extends Error {
  name = "RetryLater";

  /**
   * @param {number | string | Date | null} [when]
   * @param {string | ErrorOptions} [reason]
   */
  constructor(when, reason) {
    const seconds = secondsUntil(when);
    const said = typeof reason === "string" ? reason : seconds === null && when;
    const options = typeof reason === "object" ? reason : undefined;
    super(said ? String(said) : `asked to wait ${seconds ?? 60} s`, options);
    this.seconds = seconds ?? 60;
  }
}

export class Skip extends Error {
  name = "Skip";
}

export class Failed extends Error {
  name = "Failed";
}

/**
 * Null for what is neither a duration nor a moment. `Date.parse` alone would take "HTTP 429".
 * @param {unknown} when
 */
function secondsUntil(when) {
  const text = typeof when === "string" ? when.trim() : "";
  if (/^(\w{3}, \d\d \w{3} \d{4} |\d{4}-\d\d-\d\dT)/.test(text)) when = new Date(text);
  let seconds = Number(when instanceof Date || typeof when === "number" ? when : text || NaN);
  if (seconds >= 1e12 || when instanceof Date) seconds /= 1000;
  if (seconds >= 1e9 || when instanceof Date) seconds -= Date.now() / 1000; // a Unix time
  return Number.isFinite(seconds) ? Math.max(seconds, 0) : null;
}

/** An error whose message says it all, so that no stack is logged. */
class Refusal extends Error {
  /** @param {string} message */
  constructor(message, code = FAILED) {
    super(message);
    this.code = code;
  }
}

/**
 * One line, with the cause: `fetch` says only "fetch failed" by itself.
 * @param {any} error
 */
function summarize(error) {
  return wordsOf(error) + (error?.cause ? ` (${wordsOf(error.cause)})` : "");
}

/**
 * Clients of web services often throw the reply's body, and not an Error.
 * @param {any} error
 * @returns {string}
 */
function wordsOf(error) {
  if (typeof error !== "object" || error === null) return String(error);
  if (typeof error.message === "string" && error.message) return error.message;
  if (error instanceof AggregateError && error.errors.length) return wordsOf(error.errors[0]);
  if (error instanceof Error && !error.message) return error.name;
  if (kindOf(error) === "Response") return `HTTP ${error.status} ${error.statusText}`.trim();
  try {
    return JSON.stringify(error.message || error);
  } catch {
    return `an object with ${Object.keys(error).join(", ")}`;
  }
}

/**
 * The error object of a reply.
 * @param {unknown} error
 */
function refusalOf(error) {
  const message = summarize(error).slice(0, 10_000).toWellFormed();
  if (error instanceof Refusal) return { code: error.code, message };
  if (error instanceof Skip) return { code: SKIP, message };
  if (error instanceof Failed) return { code: WORK_FAILED, message };
  if (error instanceof RetryLater) {
    return { code: RETRY_LATER, message, data: { seconds: error.seconds } };
  }
  console.error(error);
  return { code: FAILED, message };
}

// ---- What an author defines

const OPTIONS = ["settings", "fields", "description", "poll", "onStarted", "onFinished"];
const HOST_KEYS = ["trigger_type", "repository", "prompt", "profile", "checkout"];
const TOML_DATE = "$__toml_private_datetime"; // the only key of the table that wraps a TOML date
const BIG_INTEGER = "$__big_integer"; // the same, for the digits that a number would round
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
  const { fields = [] } = one;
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
async function settingsOf(one, table) {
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

// ---- Items as pairs of text
// The host identifies a task by the hash of that text, and protocol/vectors/pairs.json holds it
// equal to what the Python SDK writes.

/**
 * Every declared field is sent: a prompt that names a missing one stops the whole host.
 * @param {any} item
 * @param {readonly string[]} declared
 * @param {(field: string) => void} lacks Is told of each declared field that the item lacks.
 */
function toPairs(item, declared = [], lacks = () => {}) {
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
function keyFault(key) {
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

/** @param {unknown} value */
function kindOf(value) {
  return Object.prototype.toString.call(value).slice(8, -1);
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

// ---- Frames: eight hex digits of byte length, then that many bytes of UTF-8 JSON
// A bad header is final: with no delimiter to look for, the next frame cannot be found.

const MOST_BYTES = 16 * 1024 * 1024;

/** @param {string} body */
function frame(body) {
  return Buffer.byteLength(body).toString(16).padStart(8, "0") + body;
}

class FrameReader {
  /** @type {Buffer[]} */
  #chunks = [];
  #length = 0;
  /** @type {number | null} The size of the body that is due, once its header has been read. */
  #size = null;

  /**
   * Yields the body of each frame that this chunk completes.
   * @param {Buffer} chunk
   */
  *read(chunk) {
    this.#chunks.push(chunk);
    this.#length += chunk.length;
    while (this.#length >= (this.#size ?? 8)) {
      if (this.#size === null) {
        this.#size = bodySize(this.#take(8).toString("latin1"));
      } else {
        const body = this.#take(this.#size);
        this.#size = null;
        yield body;
      }
    }
  }

  /** @param {number} count */
  #take(count) {
    const all = (this.#chunks.length === 1 && this.#chunks[0]) || Buffer.concat(this.#chunks);
    this.#chunks = [all.subarray(count)];
    this.#length -= count;
    return all.subarray(0, count);
  }
}

/** @param {string} header */
function bodySize(header) {
  if (!/^\+?[0-9a-f]+$/i.test(header)) {
    throw new Error(`invalid frame header ${JSON.stringify(header)}`);
  }
  const size = parseInt(header, 16);
  if (size > MOST_BYTES) throw new Error(`frame length ${size} exceeds limit ${MOST_BYTES}`);
  return size;
}

// ---- The protocol: a request's body in, a reply's body out

const ROOM = MOST_BYTES - 256; // the rest is for the envelope, a hook's included
const PROTOCOL_VERSION = 2;
const PLACEHOLDER = /\$\{((?:(?!\$\{)[^}\n])+)\}/g;

class Methods {
  stopped = false;
  #triggers;
  #about;
  #wrapped = false;
  /** @type {Map<string, Round>} By their params. */
  #rounds = new Map();

  /**
   * @param {Triggers} triggers
   * @param {About} about
   */
  constructor(triggers, about) {
    this.#triggers = triggers;
    this.#about = about;
  }

  /**
   * The reply to one request, or null for a notification, which must get none.
   * @param {string} body
   */
  async answer(body) {
    let id = null;
    let outcome;
    try {
      const request = parse(body);
      id = request.id;
      outcome = { result: await this.#call(request.method, request.params ?? {}) };
    } catch (error) {
      outcome = { error: refusalOf(error) };
    }
    return id === undefined ? null : JSON.stringify({ jsonrpc: "2.0", id, ...outcome });
  }

  /** Runs the `finally` blocks of generators that have not ended. */
  async close() {
    for (const asked of this.#rounds.keys()) await this.#endRound(asked);
  }

  /**
   * @param {string} method
   * @param {any} params
   */
  async #call(method, params) {
    switch (method) {
      case "initialize":
        return this.#initialize(params);
      case "describe":
        return {
          triggers: Array.from(this.#triggers, ([name, { fields = [] }]) => ({
            trigger_type: name,
            prompt_fields: fields,
          })),
        };
      case "trigger/schema": {
        const one = this.#find(params);
        const { schemaOf } = await import("./settings.js");
        return { schema: schemaOf(one), prompt_fields: one.fields ?? [] };
      }
      case "trigger/validate":
        return this.#validate(params);
      case "trigger/poll":
        return { values: await this.#poll(params) };
      case "trigger/onStarted":
        return this.#hook("onStarted", params);
      case "trigger/onFinished":
        return this.#hook("onFinished", params);
      case "shutdown":
        this.stopped = true;
        await this.close(); // now: the host kills this process once it has the reply
        return {};
      default:
        throw new Refusal(`method not found: ${method}`, METHOD_NOT_FOUND);
    }
  }

  /** @param {any} params */
  #initialize({ protocol_version: asked, client_info: client }) {
    this.#wrapped = client?.name === WRAP_CLIENT;
    const { name, version } = this.#about;
    if (asked !== PROTOCOL_VERSION) {
      const message = `incompatible protocol version ${asked}: ${name} speaks ${PROTOCOL_VERSION}`;
      throw new Refusal(message, WRONG_VERSION);
    }
    return { protocol_version: PROTOCOL_VERSION, server_info: { name, version } };
  }

  /** @param {any} params */
  #find({ trigger_type: name }) {
    if (typeof name !== "string") {
      throw new Refusal("trigger_type is required", INVALID_PARAMS);
    }
    const one = this.#triggers.get(name.slice(name.lastIndexOf("/") + 1));
    if (one) return one;
    const names = [...this.#triggers.keys()].join(", ");
    const message = `unsupported trigger_type "${name}". This extension has: ${names}.`;
    throw new Refusal(message, UNKNOWN_TRIGGER);
  }

  /** @param {any} params */
  async #validate(params) {
    try {
      await settingsOf(this.#find(params), params.configuration ?? {});
      return { ok: true };
    } catch (error) {
      if (!(error instanceof Refusal) || error.code === INVALID_PARAMS) throw error;
      return { ok: false, error: error.message.toWellFormed() };
    }
  }

  /**
   * @param {"onStarted" | "onFinished"} hook
   * @param {any} params
   */
  async #hook(hook, params) {
    const one = this.#find(params);
    if (!one[hook]) return {};
    const { currentAttempt } = await import("./attempt.js");
    try {
      await one[hook](textsOf(params), currentAttempt(hook));
      return {};
    } catch (error) {
      // The host shows nothing of an error in onFinished, and does nothing about it.
      const isRequest = [RetryLater, Skip, Failed].some((kind) => error instanceof kind);
      if (isRequest && hook === "onFinished" && !process.env.CURUPIRA_SDK_ATTEMPT) {
        this.#log(params, `${error}. Only \`curupira-sdk wrap\`, with a task_key, acts on that.`);
      }
      throw error;
    }
  }

  /**
   * The host says nothing as it moves on to the next automation, which may have the same table.
   * So a round ends with its `limit` as well as with its items.
   * @param {any} params
   */
  async #poll(params) {
    const asked = JSON.stringify(params);
    const round =
      this.#rounds.get(asked) ?? new Round(this.#find(params), params.automation ?? {}, params);
    this.#rounds.set(asked, round);
    try {
      const values = await round.next();
      if (!values || round.sent === params.limit) await this.#endRound(asked);
      return values;
    } catch (error) {
      await this.#endRound(asked);
      if (!(error instanceof RetryLater) || params.preview || this.#wrapped) throw error;
      this.#log(params, `${summarize(error)}. This round ends here.`);
      return null;
    }
  }

  /** @param {string} asked */
  async #endRound(asked) {
    const round = this.#rounds.get(asked);
    if (!round) return;
    this.#rounds.delete(asked);
    await round.close().catch(console.error);
    if (this.#wrapped) round.unfilled.clear(); // it knows which items an agent gets, and warns
    for (const mistake of await round.mistakes()) this.#log(JSON.parse(asked), mistake);
  }

  /**
   * @param {any} params
   * @param {string} text
   */
  #log(params, text) {
    console.error(`${this.#about.name}/${params.trigger_type}: ${text}`);
  }
}

/** One automation's reading, and the names that its items did not fill. */
class Round {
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

/** @param {string} body */
function parse(body) {
  let request;
  try {
    request = JSON.parse(body);
  } catch (error) {
    throw new Refusal(`invalid JSON: ${summarize(error)}`, PARSE_ERROR);
  }
  if (typeof request?.method !== "string") {
    throw new Refusal("invalid request: it needs a method", INVALID_REQUEST);
  }
  const hasSettings = request.params?.automation ?? request.params?.configuration;
  if (hasSettings && /\d{16}/.test(body)) request.params = JSON.parse(keepDigits(body)).params;
  return request;
}

/**
 * `JSON.parse` rounds an integer beyond 53 bits, such as the id of a chat channel.
 * @param {string} body
 */
function keepDigits(body) {
  return body.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) => {
    const isRounded = /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
    return isRounded ? `{"${BIG_INTEGER}":"${token}"}` : token;
  });
}

/** @param {any} params */
function textsOf({ values }) {
  if (!Array.isArray(values) || !values.every(isItem)) {
    throw new Refusal("values must be a list of {key, value}", INVALID_PARAMS);
  }
  return Object.fromEntries(values.map((/** @type {any} */ pair) => [pair.key, pair.value]));
}

// ---- The process: keeping the wire to ourselves, and always ending

const ORPHAN_MS = 5000; // how long one call may go on once the host has hung up
const LINGER_MS = 500; // how long the author's timers and sockets may delay the exit
const MOST_HELD = 32 * 1024; // bytes; a pipe takes this much at once, even as the process exits

const { stdout } = process;
const realWrite = stdout.write;
let held = Buffer.alloc(0);

/**
 * Give what is written to stdout to `take` instead.
 * @param {(bytes: Uint8Array) => void} take
 */
function divert(take) {
  stdout.write = (/** @type {string | Uint8Array} */ text, /** @type {any[]} */ ...more) => {
    const done = typeof more.at(-1) === "function" && more.pop();
    take(typeof text === "string" ? Buffer.from(text, more[0]) : text);
    if (done) process.nextTick(done);
    return true;
  };
}

/**
 * Whether the program that Node was asked to run serves the host. A test, or another program that
 * imports a trigger, must keep its stdout.
 */
function entryServes() {
  const [, entry] = process.argv;
  const isInline = !entry || process.execArgv.some((word) => /^(-e|-p|--eval|--print)/.test(word));
  try {
    const fs = process.getBuiltinModule("node:fs"); // an import would add 5% to a start
    return `${isInline ? process.execArgv : fs.readFileSync(entry)}`.includes("runExtension");
  } catch {
    return true; // it may well be one: this is `node .`, or a Node before 20.16
  }
}

/**
 * An extension may print as it loads, before it calls `runExtension`. If it has pipes on both
 * sides, as under the host, its output waits until it serves, ends, or has printed a lot.
 */
function holdOutput() {
  /** @param {{ isTTY?: boolean }} stream */
  const piped = (stream) => !stream.isTTY && "remoteAddress" in stream; // Node's pipes are sockets
  if (!piped(stdout) || !piped(process.stdin)) return;
  const release = () => {
    stdout.write = realWrite;
    if (held.length) stdout.write(held);
    held = Buffer.alloc(0);
  };
  divert((bytes) => {
    held = Buffer.concat([held, bytes]);
    if (held.length > MOST_HELD) release();
  });
  process.once("exit", () => held.length && release());
}

/**
 * Send all other output to stderr from now on.
 * @returns {(text: string) => Promise<unknown>} Writes to the real stdout.
 */
function takeWire() {
  divert((bytes) => process.stderr.write(bytes));
  if (held.length) process.stderr.write(held);
  held = Buffer.alloc(0);
  stdout.on("error", () => process.exit()); // the host has gone
  return (text) => new Promise((resolve) => realWrite.call(stdout, text, "utf8", resolve));
}

/**
 * Answer requests in turn, until `shutdown` or the end of stdin.
 * @param {Methods} methods
 */
async function serve(methods) {
  const send = takeWire();
  const reader = new FrameReader();
  /** @type {NodeJS.Timeout | undefined} */
  let orphaned;
  await new Promise((stop) => {
    let turn = Promise.resolve();
    /** @param {Buffer} body */
    const answer = async (body) => {
      const reply = methods.stopped ? null : await methods.answer(body.toString());
      if (reply) await send(frame(reply));
      orphaned?.refresh();
      if (methods.stopped) stop(null);
    };
    // A killed host leaves us behind, and a trigger that hangs would keep us for ever.
    const hangUp = () => {
      process.stdin.destroy();
      orphaned ??= setTimeout(() => process.exit(1), ORPHAN_MS).unref();
      stop(turn);
    };
    process.stdin.on("end", hangUp).on("error", hangUp);
    process.stdin.on("data", (chunk) => {
      try {
        for (const body of reader.read(chunk)) turn = turn.then(() => answer(body));
      } catch (error) {
        console.error(`${summarize(error)}. No later frame can be found, so it stops here.`);
        hangUp();
      }
    });
  });
  process.stdin.destroy();
  await methods.close();
  setTimeout(() => process.exit(), LINGER_MS).unref();
}

if (entryServes()) holdOutput();

/** @type {typeof sdk.runExtension} */
export const runExtension = async (triggers, about) => {
  const named = typeof about?.name === "string" && typeof about.version === "string";
  if (!(triggers instanceof Map) || !named) {
    throw new TypeError('Write runExtension(defineTriggers({...}), { name: "a", version: "1" }).');
  }
  if (process.argv.includes("--curupira-print-manifest")) {
    const send = takeWire(); // the host wants the manifest and nothing else
    const { manifest } = await import("./manifest.js");
    await send(manifest(triggers, about, PROTOCOL_VERSION));
    process.exit();
  } else if (process.stdin.isTTY) {
    console.error(
      `${about.name} ${about.version} is a Curupira extension. ` +
        `Triggers: ${[...triggers.keys()].join(", ")}.\n` +
        "The host starts it and talks to it over pipes. To try it yourself:\n" +
        `  curupira-sdk try ${process.argv[1]}`,
    );
  } else {
    await serve(new Methods(triggers, about));
  }
};

/** For `testing.js`, and for this package's own tests. */
export const _parts = { frame, FrameReader, Methods, Round, settingsOf, textsOf, toPairs };
