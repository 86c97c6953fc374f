import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { BUNDLE, bundled } from "../bundling.js";

test("bundle.js is what src/ gives", () => {
  assert.ok(readFileSync(BUNDLE, "utf8") === bundled(), "Run `npm run bundle`.");
});
