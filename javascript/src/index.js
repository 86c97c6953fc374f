// All that a poll round needs, in one module. The host starts a process for every round and every
// hook, and each further module would add 2% to a start. The rest is imported when it is used.

/** @import * as sdk from "../index.d.ts" */
/** @import { About, Poll, Triggers } from "../index.d.ts" */
/** @typedef {sdk.Trigger<any, any>} Trigger */

// ---- Errors

// Codes of error replies. The host only prints them.
const PARSE_ERROR = -32700;
const INVALID_REQUEST = -32600;
const METHOD_NOT_FOUND = -32601;
const INVALID_PARAMS = -32602;
const WRONG_VERSION = -32001;
const FAILED = -32002;
const UNKNOWN_TRIGGER = -32003;
// `curupira-sdk wrap` takes this code to end a round, which tells it that the source has more.
const RETRY_LATER = -32029;
const WRAP_CLIENT = "curupira-sdk-wrap";

export class RetryLater extends Error {
  name = "RetryLater";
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
 * @param {unknown} error
 */
function summarize(error) {
  if (!(error instanceof Error)) return String(error);
  const cause = error.cause instanceof Error ? ` (${error.cause.message})` : "";
  return (error.message || error.name) + cause;
}

// ---- What an author defines

const OPTIONS = ["settings", "fields", "description", "poll", "onStarted", "onFinished"];
const HOST_KEYS = ["trigger_type", "repository", "prompt", "profile", "checkout"];
const TOML_DATE = "$__toml_private_datetime"; // the only key of the table that wraps a TOML date

/** @type {typeof sdk.trigger} */
export const trigger = (definition) => definition;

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
  const written = unwrapDates(Object.fromEntries(own));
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
function unwrapDates(value) {
  if (Array.isArray(value)) return value.map(unwrapDates);
  if (typeof value !== "object" || value === null) return value;
  const parts = Object.entries(value).map(([key, part]) => [key, unwrapDates(part)]);
  return value[TOML_DATE] ?? Object.fromEntries(parts);
}

// ---- Items as pairs of text
// The host identifies a task by the hash of that text, and protocol/vectors/pairs.json holds it
// equal to what the Python SDK writes.

/**
 * Every declared field is sent: a prompt that names a missing one stops the whole host.
 * @param {unknown} item
 * @param {readonly string[]} declared
 */
function toPairs(item, declared = []) {
  if (!isItem(item)) throw new Refusal(`give each item as an object, not ${kindOf(item)}.`);
  /** @type {Map<string, string>} */
  const texts = new Map();
  for (const [key, value] of members(item)) {
    const fault = texts.has(key) ? "is repeated" : keyFault(key);
    if (fault) throw new Refusal(`key "${key}" ${fault}, which the host refuses. Rename it.`);
    try {
      const data = plain(value);
      // A NUL cannot be in the agent's command line.
      texts.set(key, (typeof data === "string" ? data : json(data)).replaceAll("\0", "\ufffd"));
    } catch (error) {
      const endless = error instanceof RangeError;
      throw new Refusal(`field "${key}": ${endless ? "it contains itself" : summarize(error)}`);
    }
  }
  for (const key of declared) if (!texts.has(key)) texts.set(key, "null");
  return Array.from(texts, ([key, value]) => ({ key, value }));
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

class Methods {
  stopped = false;
  #triggers;
  #about;
  #wrapped = false;
  /** @type {Map<string, { items: AsyncGenerator<unknown>, sent: number }>} By their params. */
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
      const known = error instanceof Refusal;
      if (!known) console.error(error);
      const message = summarize(error).slice(0, 10_000).toWellFormed();
      outcome = { error: { code: known ? error.code : FAILED, message } };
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
        await this.#find(params).onStarted?.(textsOf(params));
        return {};
      case "trigger/onFinished":
        await this.#find(params).onFinished?.(textsOf(params));
        return {};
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
   * The host says nothing as it moves on to the next automation, which may have the same table.
   * So a round ends with its `limit` as well as with its items.
   * @param {any} params
   */
  async #poll(params) {
    const one = this.#find(params);
    const { automation, limit, preview } = params;
    const table = automation ?? {};
    const poll = { preview: Boolean(preview), limit, repository: table.repository ?? "" };
    const asked = JSON.stringify(params);
    const round = this.#rounds.get(asked) ?? { items: read(one, table, poll), sent: 0 };
    this.#rounds.set(asked, round);
    try {
      const { done, value } = await round.items.next();
      const values = done ? null : withinLimit(toPairs(value, one.fields));
      if (done || ++round.sent === limit) await this.#endRound(asked);
      return values;
    } catch (error) {
      await this.#endRound(asked);
      if (!(error instanceof RetryLater) || poll.preview) throw error;
      if (this.#wrapped) throw new Refusal(summarize(error), RETRY_LATER);
      const label = `${this.#about.name}/${params.trigger_type}`;
      console.error(`${label}: ${summarize(error)}. This round ends here.`);
      return null;
    }
  }

  /** @param {string} asked */
  async #endRound(asked) {
    const round = this.#rounds.get(asked);
    this.#rounds.delete(asked);
    await round?.items.return(undefined).catch(console.error);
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
  if (typeof request?.method === "string") return request;
  throw new Refusal("invalid request: it needs a method", INVALID_REQUEST);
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
 * A program may print as it loads, before it is known to be an extension. If it has pipes on both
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

holdOutput();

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

/** For this package's own tests. */
export const _parts = { frame, FrameReader, Methods, toPairs };
