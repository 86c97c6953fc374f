// The Python SDK is tested against the same files.
import assert from "node:assert/strict";
import { test } from "node:test";
import { frame, FrameReader, toPairs, vectors } from "./support.js";

for (const { name, stream, body, error } of vectors("frames.json")) {
  test(`frames: ${name}`, () => {
    const whole = Buffer.from(stream, "hex");
    for (const chunks of [[whole], Array.from(whole, (byte) => Buffer.of(byte))]) {
      const reader = new FrameReader();
      const read = () => chunks.flatMap((chunk) => Array.from(reader.read(chunk), String));
      if (error === "unexpected EOF") assert.deepEqual(read(), []);
      else if (error) assert.throws(read, new RegExp(error));
      else assert.deepEqual(read(), [body]);
    }
    if (name === "lower-case") assert.equal(frame(body), whole.toString());
  });
}

for (const { name, item, declared, pairs, error } of vectors("pairs.json")) {
  test(`pairs: ${name}`, () => {
    const write = () => toPairs(item, declared).map(({ key, value }) => [key, value]);
    if (error) assert.throws(write, new RegExp(error));
    else assert.deepEqual(write(), pairs);
  });
}
