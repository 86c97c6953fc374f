import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { z } from "zod";
import { defineTriggers, Failed, RetryLater, Skip, trigger } from "../src/index.js";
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
    [{ due: new Date("soon") }, /field "due": it is an invalid Date/],
    [{ all: [{ due: new Date(NaN) }] }, /field "all": it is an invalid Date/],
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

test("a declared field may be a getter, be inherited, or come from a proxy", async () => {
  class Ticket {
    #title = "a";
    get title() {
      return this.#title;
    }
  }
  const proxy = new Proxy({}, { get: (_, key) => (key === "title" ? "a" : undefined) });
  for (const item of [new Ticket(), Object.create({ title: "a" }), proxy]) {
    const app = served({ fields: ["title", "constructor"], poll: () => [item] });
    assert.deepEqual(await app.poll(), { title: "a", constructor: "null" });
  }
  const app = served({ fields: ["size"], poll: () => [new Map()] });
  assert.deepEqual(await app.poll(), { size: "null" });
});

test("a misspelt field or name in the prompt is logged once a round", async () => {
  const two = (item) => [item, item];
  for (const [fields, items, prompt, says] of [
    [["title"], two({ titel: 1 }), "", /has "titel" and lacks the declared "title"/],
    [["due_at"], [{ due_at: 1 }, { dueAt: 1 }], "", /has "dueAt"/],
    [["title"], two({ title: undefined }), "${title}", /no item has the declared "title"/],
    [["title"], two({}), "{{ title }}", /no item has/],
    [["title"], [{}, { title: 1 }], "${title}"],
    [["title"], two({ title: null, titles: 1 }), "${title}"],
    [["created_at"], two({ updated_at: 1 }), "{% if created_at %}${created_at}{% endif %}"],
    [[], two({ title: 1 }), "${titel} ${titel}", /gets \$\{titel\} as written. Did you mean "title"/],
    [[], two({ title: 1 }), "${TITLE}", /Did you mean "title"/],
    [[], two({ title: 1 }), "${body}", /Fields: title/],
    [[], two({ id: 1 }), "${id} ${repository} ${HOME} ${a:-b} {% raw %}${c}{% endraw %}"],
  ]) {
    logged.length = 0;
    const app = served({ fields, poll: () => items });
    while (await app.poll({ prompt }));
    assert.equal(logged.length, says ? 1 : 0, `${prompt}: ${logged}`);
    if (says) assert.match(logged[0], says);
  }
});

test("an integer setting that a number would round is a BigInt", async () => {
  const seen = [];
  const { methods } = served((settings) => void seen.push(settings));
  const table = String.raw`{"a": [-1234567890123456789], "b": 9007199254740991, "c": 1e+22,
    "d": "\" 1234567890123456789", "e": 0.12345678901234567}`;
  await methods.answer(
    `{"id": 1, "method": "trigger/poll", "params": {"trigger_type": "items", "automation": ${table}}}`,
  );
  assert.deepEqual(seen, [{ ...JSON.parse(table), a: [-1234567890123456789n] }]);
});

test("whatever is thrown is put into words", async () => {
  const loop = { status: 500 };
  loop.self = loop;
  for (const [thrown, says] of [
    [{ status: 401, message: "expired" }, "expired"],
    [{ error: { code: 7 } }, '{"error":{"code":7}}'],
    [Object.create(null), "{}"],
    [loop, "an object with status, self"],
    [new Response("", { status: 503 }), "HTTP 503"],
    [new Error("no", { cause: { message: "why" } }), "no (why)"],
    [new Error("no", { cause: new AggregateError([new Error("refused")]) }), "no (refused)"],
    [new TypeError(), "TypeError"],
    [undefined, "undefined"],
  ]) {
    console.error.mock.mockImplementation(() => {});
    assert.equal(await served(() => Promise.reject(thrown)).poll(), says);
  }
});

test("RetryLater takes a duration, a moment, a header or only a reason", (context) => {
  const now = Date.UTC(2030, 0, 1);
  context.mock.method(Date, "now", () => now);
  const later = new Date(now + 90_000);
  for (const when of [90, " 90", later, later.toUTCString(), later.toISOString(), now / 1000 + 90]) {
    const { seconds, message } = new RetryLater(when, "busy");
    assert.deepEqual([seconds, message], [90, "busy"]);
  }
  const waits = [null, undefined, "", NaN, 0, -5, new Date(0)].map((when) => new RetryLater(when));
  assert.deepEqual(waits.map(({ seconds }) => seconds), [60, 60, 60, 60, 0, 0, 0]);
  const { seconds, message, cause } = new RetryLater("HTTP 429", { cause: 1 });
  assert.deepEqual([seconds, message, cause], [60, "HTTP 429", 1]);
});

test("a hook gets the attempt that wrap gives, or one that knows nothing", async (context) => {
  const seen = [];
  const note = (_, attempt) => void seen.push(attempt);
  const app = served({ poll, onStarted: note, onFinished: note });
  await app.call("trigger/onStarted", { values: [] });
  await app.call("trigger/onFinished", { values: [] });
  context.after(() => delete process.env.CURUPIRA_SDK_ATTEMPT);
  const given = { outcome: "failed", exit_code: 3, started: "1970-01-01T00:00:01.000Z" };
  process.env.CURUPIRA_SDK_ATTEMPT = JSON.stringify(given);
  await app.call("trigger/onFinished", { values: [] });
  assert.deepEqual(
    seen.map(({ outcome, exitCode, started }) => [outcome, exitCode, started]),
    [[null, null, null], ["unknown", null, null], ["failed", 3, new Date(1000)]],
  );
});

test("a hook's wait, skip or failure is an error code, and is logged if nothing hears", async () => {
  for (const [thrown, expected] of [
    [new RetryLater(5, "why"), { code: -32029, data: { seconds: 5 } }],
    [new Skip("why"), { code: -32030 }],
    [new Failed("why"), { code: -32031 }],
  ]) {
    const { refusal } = served({ poll, onFinished: () => Promise.reject(thrown) });
    const error = await refusal("trigger/onFinished", { values: [] });
    assert.deepEqual(error, { ...expected, message: "why" });
    assert.match(logged.pop(), /why. Only `curupira-sdk wrap`/);
  }
});

test("a test may call poll with the settings alone", () => {
  const { poll } = trigger({ poll: (_, { preview }) => [{ preview }] });
  assert.deepEqual(poll({}), [{ preview: false }]);
});
