import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { frame, FrameReader } from "../src/frames.js";
import { toPairs } from "../src/items.js";
import { Methods } from "../src/methods.js";
import { defineTriggers } from "../src/triggers.js";

export { frame, FrameReader, Methods, toPairs };

export function vectors(name) {
  return JSON.parse(readFileSync(new URL(`../../protocol/vectors/${name}`, import.meta.url))).vectors;
}

export function request(method, params = null) {
  return JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
}

/** One process's methods, without the process. The trigger is called `items`. */
export function served(items) {
  const methods = new Methods(defineTriggers({ items }), { name: "case", version: "1" });
  const call = async (method, params) => {
    const body = await methods.answer(request(method, { trigger_type: "items", ...params }));
    const { result, error } = JSON.parse(body);
    return result ?? error.message;
  };
  /** The item, null, or the error's message. */
  const poll = async (automation = {}, more = {}) => {
    const got = await call("trigger/poll", { automation, limit: 100, preview: false, ...more });
    if (typeof got === "string") return got;
    return got.values && Object.fromEntries(got.values.map(({ key, value }) => [key, value]));
  };
  /** The reply's error object. */
  const refusal = async (method, params) => {
    const body = await methods.answer(request(method, { trigger_type: "items", ...params }));
    return JSON.parse(body).error;
  };
  const validate = (configuration) => call("trigger/validate", { configuration });
  return { methods, call, poll, refusal, validate };
}

/** Runs a program that imports the SDK, on this input. */
export async function run(source, input, { args = [], hangUp = true } = {}) {
  const sdk = new URL("../bundle.js", import.meta.url);
  const program = `import { defineTriggers, runExtension } from "${sdk}";
    const about = { name: "@acme/case", version: "1.2" };
    ${source}`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", program, "--", ...args]);
  child.stdin.write(Array.isArray(input) ? input.map(frame).join("") : input);
  if (hangUp) child.stdin.end();
  const [stdout, stderr] = [child.stdout, child.stderr].map((stream) => stream.toArray());
  const [status] = await once(child, "exit");
  const written = Buffer.concat(await stdout);
  return {
    status,
    stdout: written.toString(),
    stderr: Buffer.concat(await stderr).toString(),
    get results() {
      return Array.from(new FrameReader().read(written), (body) => JSON.parse(body).result);
    },
  };
}
