// The errors that authors throw, and any error as a reply.

// Codes of error replies. The host only prints them.
export const PARSE_ERROR = -32700;
export const INVALID_REQUEST = -32600;
export const METHOD_NOT_FOUND = -32601;
export const INVALID_PARAMS = -32602;
export const WRONG_VERSION = -32001;
const FAILED = -32002;
export const UNKNOWN_TRIGGER = -32003;
// What `curupira-sdk wrap` takes as a request for a wait, a skip or a failure.
const RETRY_LATER = -32029;
const SKIP = -32030;
const WORK_FAILED = -32031;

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
export class Refusal extends Error {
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
export function summarize(error) {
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
export function refusalOf(error) {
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

/** @param {unknown} value */
export function kindOf(value) {
  return Object.prototype.toString.call(value).slice(8, -1);
}
