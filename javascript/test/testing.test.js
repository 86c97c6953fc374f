import assert from "node:assert/strict";
import { test } from "node:test";
import { Failed, RetryLater, trigger } from "curupira-sdk";
import { automation } from "curupira-sdk/testing";
import { z } from "zod";

const events = [];
const numbers = trigger({
  settings: z.strictObject({ from: z.number().default(1) }),
  fields: ["id", "labels"],
  *poll({ from }, { preview }) {
    try {
      for (let id = from; ; id++) yield { id, labels: [preview] };
    } finally {
      events.push("closed");
    }
  },
  onStarted: ({ id }, { outcome, number }) => events.push([id, outcome, number]),
  onFinished(_, { outcome }) {
    if (outcome === "succeeded") throw new Failed("no tests");
  },
});

test("settings are validated and filled in, and items come as the host gets them", async () => {
  await assert.rejects(automation(numbers, { form: 2 }), /"form"/);
  const tested = await automation(numbers, { prompt: "${id}" });
  const items = await tested.poll({ limit: 2, preview: true });
  assert.deepEqual(items, [
    { id: "1", labels: "[true]" },
    { id: "2", labels: "[true]" },
  ]);
  await tested.start(items[0], { number: 2 });
  assert.deepEqual(events, ["closed", ["1", null, 2]]);
});

test("what a trigger throws, and a misspelt name, fail the test", async () => {
  const tested = await automation(numbers, { prompt: "${lables}" });
  await assert.rejects(tested.poll(), /Did you mean "labels"/);
  await tested.finish({});
  await assert.rejects(tested.finish({}, { outcome: "succeeded" }), Failed);
  const busy = await automation(() => Promise.reject(new RetryLater(5)));
  await assert.rejects(busy.poll(), { name: "RetryLater", seconds: 5 });
});
