// The process: keeping the wire to ourselves, and always ending.

/** @import { Methods } from "./methods.js" */

import { summarize } from "./errors.js";
import { frame, FrameReader } from "./frames.js";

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
export function entryServes() {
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
export function holdOutput() {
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
export function takeWire() {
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
export async function serve(methods) {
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
