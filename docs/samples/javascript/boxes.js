import { trigger } from "curupira-sdk";
import { readFile } from "node:fs/promises";
import { z } from "zod";

export const openBoxes = trigger({
  settings: z.strictObject({ file: z.string().default("TODO.md") }),
  fields: ["title"],
  async *poll({ file }) {
    const text = await readFile(file, "utf8");
    for (const [, title] of text.matchAll(/^\s*- \[ \] (.+)/gm)) yield { title };
  },
  onFinished({ title }, attempt) {
    console.log(`${title}: ${attempt.outcome}`);
  },
});
