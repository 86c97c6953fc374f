// The protocol: a request's body in, a reply's body out.

/** @import { About, Triggers } from "../index.d.ts" */

import {
  Failed,
  INVALID_PARAMS,
  INVALID_REQUEST,
  METHOD_NOT_FOUND,
  PARSE_ERROR,
  Refusal,
  refusalOf,
  RetryLater,
  Skip,
  summarize,
  UNKNOWN_TRIGGER,
  WRONG_VERSION,
} from "./errors.js";
import { textsOf } from "./items.js";
import { Round } from "./round.js";
import { BIG_INTEGER, settingsOf } from "./triggers.js";

export const PROTOCOL_VERSION = 2;
const WRAP_CLIENT = "curupira-sdk-wrap";

export class Methods {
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
  async #initialize({ protocol_version: asked, client_info: client }) {
    this.#wrapped = client?.name === WRAP_CLIENT;
    const { name, version } = this.#about;
    if (asked !== PROTOCOL_VERSION) {
      const message = `incompatible protocol version ${asked}: ${name} speaks ${PROTOCOL_VERSION}`;
      throw new Refusal(message, WRONG_VERSION);
    }
    const result = { protocol_version: PROTOCOL_VERSION, server_info: { name, version } };
    const secrets = new Set([...this.#triggers.values()].flatMap((one) => one.secrets ?? []));
    if (!secrets.size) return result;
    await (await this.#launcher())?.declareVariables(secrets);
    return { ...result, secret_variables: [...secrets].sort() };
  }

  /** The means to tell the launcher of secrets, if there is one and `wrap` does not do that. */
  #launcher() {
    return process.env._CURUPIRA_SDK_RUN && !this.#wrapped ? import("./secrets.js") : null;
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
      const [one, table] = [this.#find(params), params.configuration ?? {}];
      await (await this.#launcher())?.declareSettings(one, table);
      await settingsOf(one, table);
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
    const { currentAttempt, hears } = await import("./attempt.js");
    const attempt = currentAttempt(hook);
    try {
      if (hears(one[hook], attempt)) await one[hook](textsOf(params), attempt);
      return hook === "onFinished" && attempt.link ? { link: String(attempt.link) } : {};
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
      if (params.preview || this.#wrapped) throw error;
      if (!(error instanceof RetryLater)) {
        if (!(await import("./host.js")).mustGoOn()) throw error;
        console.error(error);
      }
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
