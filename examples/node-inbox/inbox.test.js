import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { notes } from "./inbox.js";

function inbox(context, files) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "inbox-"));
  context.after(() => fs.rmSync(folder, { recursive: true }));
  for (const [name, bytes] of Object.entries(files)) fs.writeFileSync(path.join(folder, name), bytes);
  return () => [...notes.poll({ folder })];
}

test("a note is offered until it is started, and is started once", (context) => {
  const poll = inbox(context, { "a.md": "Do it", "skip.txt": "" });
  const [note] = poll();
  assert.deepEqual(poll(), [note]);
  notes.onStarted(note);
  assert.throws(() => notes.onStarted(note), /has not finished/);
  notes.onFinished(note);
  assert.deepEqual(poll(), []);
});

test("a BOM, CRLF and CR read as a clean file does, and UTF-16 holds up nothing", (context) => {
  const poll = inbox(context, { "a.md": Buffer.from("\ufeffx", "utf16le"), "b.md": "\ufeffação\r\nx\r" });
  assert.equal(poll()[0].text, "ação\nx\n");
});
