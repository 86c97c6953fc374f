import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, test } from "node:test";
import { promisify } from "node:util";
import { request, run } from "./support.js";

const POLL = request("trigger/poll", { trigger_type: "items", automation: {}, limit: 9 });
const ITEM = { values: [{ key: "title", value: "ação" }] };

describe("a real process", { concurrency: true, timeout: 60_000 }, () => {
  test("nothing that it prints reaches the wire, before it serves or after", async () => {
    const source = `
      console.log("loading");
      await new Promise((done) => setTimeout(done, 20));
      await runExtension(defineTriggers({
        async items() {
          console.log("polling");
          await new Promise((done) => process.stdout.write("6869", "hex", done));
          return { title: "ação" };
        },
      }), about);`;
    const { results, stderr } = await run(source, [POLL, POLL]);
    assert.deepEqual(results, [ITEM, ITEM]);
    assert.equal(stderr, "loading\npolling\nhipolling\nhi");
  });

  test("importing the SDK, or defining a trigger, leaves stdout as it is", async (context) => {
    const folder = mkdtempSync(join(tmpdir(), "sdk-"));
    context.after(() => rmSync(folder, { recursive: true }));
    const source = `
      const { write } = process.stdout;
      const sdk = await import("${new URL("../bundle.js", import.meta.url)}");
      sdk.defineTriggers({ items() {} });
      process.exitCode = Number(process.stdout.write !== write);`;
    writeFileSync(join(folder, "a.mjs"), source);
    for (const args of [[join(folder, "a.mjs")], ["--input-type=module", "-e", source]]) {
      await promisify(execFile)(process.execPath, args);
    }
  });

  test("an extension that does not come to serve keeps its output", async () => {
    for (const count of [3, 100_000]) {
      const { stdout } = await run(`for (let n = 0; n < ${count}; n++) console.log("ab");`, "");
      assert.equal(stdout, "ab\n".repeat(count));
    }
  });

  test("it cleans up and exits at EOF or shutdown, despite a timer", async () => {
    const source = `
      setInterval(() => {}, 1000);
      await runExtension(defineTriggers({
        *items() { try { yield { title: "ação" }; } finally { console.log("closed"); } },
      }), about);
      console.log("after");`;
    const ends = [run(source, [POLL]), run(source, [POLL, request("shutdown")], { hangUp: false })];
    for (const { status, results, stderr } of await Promise.all(ends)) {
      assert.deepEqual([status, results[0], stderr], [0, ITEM, "closed\nafter\n"]);
    }
  });

  test("a trigger that hangs does not outlive the host for long", async () => {
    const items = "() => new Promise(() => setInterval(() => {}, 1000))";
    const { status } = await run(`runExtension(defineTriggers({ items: ${items} }), about)`, [POLL]);
    assert.equal(status, 1);
  });

  test("a bad header ends it with the cause", async () => {
    const source = "await runExtension(defineTriggers({ items() {} }), about)";
    assert.match((await run(source, "no frame", { hangUp: false })).stderr, /invalid frame header/);
  });

  test("it prints its manifest, or the author's template, and nothing else", async () => {
    const print = (more) =>
      run(
        `console.log("loading"); runExtension(defineTriggers({ aB() {} }), { ...about, ${more} })`,
        "",
        { args: ["--curupira-print-manifest"] },
      );
    assert.match((await print("")).stdout, /^manifest_version = 1\nname = "acme-case"[^]*\["a-b"\]/);
    assert.equal((await print('manifestTemplate: "v = {version}"')).stdout, "v = 1.2\n");
  });

  test("a misuse of runExtension shows the right call", async () => {
    const { status, stderr } = await run("await runExtension({ items() {} }, about)", "");
    assert.equal(status, 1);
    assert.match(stderr, /Write runExtension\(defineTriggers/);
  });
});
