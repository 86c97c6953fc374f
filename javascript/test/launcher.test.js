// What passes between an extension and the SDK's launcher or `wrap`.

import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { z } from "zod";
import { automation } from "../src/testing.js";
import { served } from "./support.js";

const poll = () => null;
const greeting = (name) => ({ protocol_version: 2, client_info: { name } });

function setVariables(context, variables) {
  Object.assign(process.env, variables);
  context.after(() => Object.keys(variables).forEach((name) => delete process.env[name]));
}

/** The path of the launcher's file of secrets. */
function launched(context) {
  const run = mkdtempSync(join(tmpdir(), "sdk-"));
  context.after(() => rmSync(run, { recursive: true }));
  setVariables(context, { _CURUPIRA_SDK_RUN: run });
  return join(run, "secrets.v1");
}

for (const outcome of ["succeeded", "unknown", "failed", "interrupted"]) {
  test(`which hooks hear that an attempt's outcome is ${outcome}`, async (context) => {
    setVariables(context, { CURUPIRA_SDK_ATTEMPT: JSON.stringify({ outcome }) });
    const heard = [];
    const plain = { poll, onFinished: ({ id }) => heard.push(id) };
    const told = { poll, onFinished: (_, attempt) => heard.push(attempt.outcome) };
    for (const one of [plain, told]) {
      const values = [{ key: "id", value: "7" }];
      assert.deepEqual(await served(one).call("trigger/onFinished", { values }), {});
      await (await automation(one)).finish({ id: "7" }, { outcome });
    }
    const finishes = outcome === "succeeded" || outcome === "unknown";
    assert.deepEqual(heard, [...(finishes ? ["7", "7"] : []), outcome, outcome]);
  });
}

test("a hook gets the base, and the link that it sets is in the reply", async (context) => {
  setVariables(context, { CURUPIRA_SDK_ATTEMPT: '{"base":"abc","link":null}' });
  const onFinished = (_, attempt) => (attempt.link = new URL(`https://x.test/${attempt.base}`));
  const reply = await served({ poll, onFinished }).call("trigger/onFinished", { values: [] });
  assert.deepEqual(reply, { link: "https://x.test/abc" });
});

test("secret variables are declared once, and to the launcher only without wrap", async (context) => {
  const [file, log] = [launched(context), context.mock.method(console, "error", () => {})];
  setVariables(context, { B_TOKEN: "b", A_TOKEN: "a", CURUPIRA_SDK_SHARE: "X, A_TOKEN" });
  const { call } = served({ poll, secrets: ["B_TOKEN", "A_TOKEN", "UNSET"] });
  const reply = await call("initialize", greeting("curupira"));
  assert.deepEqual(reply.secret_variables, ["A_TOKEN", "B_TOKEN", "UNSET"]);
  assert.ok(!existsSync(file));

  writeFileSync(file, "");
  await call("initialize", greeting("curupira-sdk-wrap"));
  assert.equal(readFileSync(file, "utf8"), "");
  await call("initialize", greeting("curupira"));
  await call("initialize", greeting("curupira"));
  assert.equal(readFileSync(file, "utf8"), '"B_TOKEN"\n"A_TOKEN"\n"UNSET"\n');
  assert.equal(log.mock.callCount(), 1);
  assert.match(log.mock.calls[0].arguments[0], /B_TOKEN is withheld from agents/);
});

test("a secret's value in place of its name is refused and not shown", () => {
  for (const secrets of ["TOKEN", [undefined], ["sk-live-123"]]) {
    assert.throws(() => served({ poll, secrets }), /: secrets takes the names.*\["ACME_TOKEN"\]\.$/);
  }
});

test("a secret in the table is declared by its place, at any depth", async (context) => {
  const file = launched(context);
  writeFileSync(file, "");
  const secret = z.string().meta({ writeOnly: true });
  const login = z.object({ user: z.string(), password: secret.nullable() }).meta({ id: "Login" });
  const settings = z.object({
    token: secret,
    spare: secret.optional(),
    logins: z.array(login),
    headers: z.record(z.string(), secret),
  });
  const table = { token: "t", logins: [{ user: "ana", password: "p" }], headers: { Key: "k" } };
  const reply = await served({ poll, settings }).validate({ trigger_type: "ext/items", ...table });
  assert.deepEqual(reply, { ok: true });
  assert.deepEqual(readFileSync(file, "utf8").trim().split("\n").map(JSON.parse), [
    ["ext/items", "token"],
    ["ext/items", "logins", 0, "password"],
    ["ext/items", "headers", "Key"],
  ]);
});
