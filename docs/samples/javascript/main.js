#!/usr/bin/env node
import { defineTriggers, runExtension, trigger } from "curupira-sdk";
import { readFile } from "node:fs/promises";
import { z } from "zod";

const openBoxes = trigger({
  settings: z.strictObject({ file: z.string().default("TODO.md") }),
  fields: ["title"],
  async *poll({ file }) {
    const text = await readFile(file, "utf8");
    for (const [, title] of text.matchAll(/^\s*- \[ \] (.+)/gm)) yield { title };
  },
  onFinished({ title }) {
    console.log(`The agent has ended: ${title}`);
  },
});

await runExtension(defineTriggers({ openBoxes }), { name: "acme-todo", version: "1.0.0" });
