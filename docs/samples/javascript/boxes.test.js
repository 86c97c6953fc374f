import assert from "node:assert/strict";
import { test } from "node:test";
import { automation } from "curupira-sdk/testing";
import { openBoxes } from "./boxes.js";

test("a misspelt setting is refused", async () => {
  await assert.rejects(automation(openBoxes, { fiel: "TODO.md" }), /fiel/);
});

test("each open box is an item, and the hook hears the outcome", async (context) => {
  const todo = await automation(openBoxes, { prompt: "Please do this: ${title}" });
  const items = await todo.poll();
  assert.deepEqual(items, [{ title: "Write the README" }, { title: "Add a licence" }]);

  const log = context.mock.method(console, "log", () => {});
  await todo.finish(items[0], { outcome: "failed" });
  assert.deepEqual(log.mock.calls[0].arguments, ["Write the README: failed"]);
});
