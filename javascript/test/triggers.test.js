import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { z } from "zod";
import { defineTriggers, RetryLater, trigger } from "../src/index.js";
import { served } from "./support.js";

const HOST = { trigger_type: "x/items", repository: "api", prompt: "", profile: "p", checkout: "c" };
const poll = () => null;
let logged;
beforeEach((context) => {
  logged = [];
  context.mock.method(console, "error", (line) => logged.push(String(line)));
});

test("names become kebab-case", () => {
  const named = defineTriggers({ openTickets: poll, open_prs: poll, v2Items: poll, getURLs: poll });
  assert.deepEqual([...named.keys()], ["open-tickets", "open-prs", "v2-items", "get-urls"]);
});

test("a mistake in a definition is refused at once, with its fix", () => {
  for (const [definitions, says] of [
    [{}, /at least one/],
    [{ "a/b": poll }, /The host adds the alias/],
    [{ aB: poll, a_b: poll }, /another is called "a-b"/],
    [{ a: undefined }, /give a function/],
    [{ a: { poll, onStart: poll } }, /"onStart" is not an option/],
    [{ a: { poll, onStarted: "x" } }, /take a function/],
    [{ a: { poll, settings: { n: z.number() } } }, /Standard Schema/],
    [{ a: { poll, fields: "id" } }, /list of names/],
    [{ a: { poll, fields: ["repository"] } }, /collides/],
  ]) {
    assert.throws(() => defineTriggers(definitions), says);
  }
});

test("a function gets the table without the host's keys, once for each item", async () => {
  const seen = [];
  const app = served(async (settings, round) => {
    seen.push(structuredClone([settings, round]));
    settings.labels.push("changed");
    return seen.length < 3 ? { n: seen.length } : null;
  });
  const table = { ...HOST, labels: ["a"], since: [{ $__toml_private_datetime: "2026-01-02" }] };
  for (const item of [{ n: "1" }, { n: "2" }, null]) assert.deepEqual(await app.poll(table), item);
  const round = { preview: false, limit: 100, repository: "api" };
  assert.deepEqual(seen, Array(3).fill([{ labels: ["a"], since: ["2026-01-02"] }, round]));
});

test("a list, a generator and an async generator give the same items", async () => {
  const items = [{ n: 1 }, null, new Map([["n", 2]])];
  const sources = {
    list: async () => items,
    *sync() {
      yield* items;
    },
    async *async() {
      yield* items;
    },
  };
  for (const source of Object.values(sources)) {
    const app = served(source);
    for (const item of [{ n: "1" }, { n: "2" }, null, { n: "1" }]) {
      assert.deepEqual(await app.poll(), item);
    }
  }
});

test("each automation has its own lazy reading, closed at its limit or at shutdown", async () => {
  const events = [];
  const app = served(function* ({ name }) {
    try {
      for (let n = 1; ; n++) {
        events.push(name + n);
        yield { n };
      }
    } finally {
      events.push(`${name} closed`);
    }
  });
  for (const name of "abaa") await app.poll({ name }, { limit: 2 });
  await app.call("shutdown");
  assert.deepEqual(events, ["a1", "b1", "a2", "a closed", "a1", "b closed", "a closed"]);
});

test("JavaScript's own values are written as text", async () => {
  const shared = { a: undefined };
  const item = {
    gone: undefined,
    when: new Date(0),
    url: new URL("https://example.com/a"),
    big: 2n ** 64n,
    bytes: Buffer.from("é"),
    nan: NaN,
    "half\ud83d": ["\ude00"],
    all: [undefined, shared, shared, new Set([2n]), new Map([[1, new Date(0)]]), -Infinity],
  };
  assert.deepEqual(await served(() => item).poll(), {
    when: "1970-01-01T00:00:00.000Z",
    url: "https://example.com/a",
    big: "18446744073709551616",
    bytes: "é",
    nan: "NaN",
    "half\ufffd": '["\ufffd"]',
    all: '[null,{},{},[2],{"1":"1970-01-01T00:00:00.000Z"},"-Infinity"]',
  });
});

test("what cannot be an item is an error that names the field", async () => {
  const loop = {};
  loop.self = loop;
  for (const [item, says] of [
    ["text", /as an object, not String/],
    [[[1]], /as an object, not Array/],
    [{ body: Promise.resolve() }, /field "body".*Await it/],
    [{ run() {} }, /field "run".*Function/],
    [{ loop }, /field "loop": it contains itself/],
    [{ id: 1, text: "é".repeat(9e6) }, /16 MiB.*"text"/],
  ]) {
    assert.match(await served(() => item).poll(), says);
  }
});

test("a Standard Schema validates the settings, fills in defaults and is published", async () => {
  const app = served(
    trigger({
      description: "Tickets.",
      settings: z.strictObject({
        project: z.string().refine(async (name) => name !== "none", "no such project"),
        labels: z.array(z.string()).default(["bug"]),
        since: z.coerce.date().optional(),
        token: z.string().meta({ writeOnly: true }).optional(),
      }),
      fields: ["labels", "id"],
      poll: ({ labels }) => ({ labels }),
    }),
  );
  assert.deepEqual(await app.validate({ ...HOST, project: "api" }), { ok: true });
  assert.deepEqual(await app.poll({ ...HOST, project: "api" }), { labels: '["bug"]', id: "null" });
  const { ok, error } = await app.validate({ project: "api", labels: [1], lables: [] });
  assert.equal(ok, false);
  assert.match(error, /^labels\.0: .*string.*\n.*"lables"/);
  assert.equal(await app.poll({ project: "none" }), "project: no such project");
  const { schema, prompt_fields } = await app.call("trigger/schema");
  assert.deepEqual(
    [schema.description, schema.required, schema.properties.token.writeOnly, prompt_fields],
    ["Tickets.", ["project"], true, ["labels", "id"]],
  );
});

test("a library with no JSON Schema, and objects in its paths, works too", async () => {
  const validate = () => ({ issues: [{ message: "wrong", path: [{ key: "a" }, { key: 0 }] }] });
  const app = served({ settings: { "~standard": { validate } }, poll });
  assert.deepEqual(await app.validate({}), { ok: false, error: "a.0: wrong" });
  assert.deepEqual((await app.call("trigger/schema")).schema, { type: "object" });
});

test("task_key without wrap is refused, unless it is the trigger's own setting", async () => {
  assert.match((await served(poll).validate({ task_key: "id" })).error, /curupira-sdk wrap/);
  const own = served({ settings: z.object({ task_key: z.string() }), poll });
  assert.deepEqual(await own.validate({ task_key: "id" }), { ok: true });
});

test("RetryLater ends the round, but is an error in a preview", async () => {
  const app = served(function* () {
    yield { n: 1 };
    throw new RetryLater("rate limited");
  });
  assert.deepEqual([await app.poll(), await app.poll()], [{ n: "1" }, null]);
  assert.deepEqual(logged, ["case/items: rate limited. This round ends here."]);
  await app.poll({}, { preview: true });
  assert.equal(await app.poll({}, { preview: true }), "rate limited");
});

test("any other error is the reply, with its cause, and its stack is logged", async () => {
  const app = served(() => {
    throw new Error("fetch failed \ud83d", { cause: new Error("ECONNREFUSED") });
  });
  assert.equal(await app.poll(), "fetch failed \ufffd (ECONNREFUSED)");
  assert.equal(logged.length, 1);
});

test("hooks get the item's texts, and an error in one is the reply", async () => {
  const seen = [];
  const app = served({
    poll,
    onStarted: (item) => void seen.push(item),
    onFinished: () => Promise.reject(new Error("no")),
  });
  const params = { values: [{ key: "id", value: "7" }] };
  assert.deepEqual(await app.call("trigger/onStarted", params), {});
  assert.deepEqual(seen, [{ id: "7" }]);
  assert.equal(await app.call("trigger/onFinished", params), "no");
  assert.deepEqual(await served(poll).call("trigger/onStarted", params), {});
});

test("a request that the host never sends gets an error, and a notification nothing", async () => {
  const { methods, call } = served({ poll, onStarted: poll });
  assert.match(await call("toString"), /method not found/);
  assert.match(await call("initialize", { protocol_version: 3 }), /incompatible/);
  assert.match(await call("trigger/validate", { trigger_type: 7 }), /trigger_type is required/);
  assert.match(await call("trigger/schema", { trigger_type: "x" }), /This extension has: items/);
  assert.match(await call("trigger/onStarted", { values: [null] }), /list of \{key, value\}/);
  assert.equal(JSON.parse(await methods.answer("{")).error.code, -32700);
  assert.equal(JSON.parse(await methods.answer("null")).error.code, -32600);
  assert.equal(await methods.answer('{"method":"describe"}'), null);
});
