// Each Markdown file of a folder is a task. It moves to started/, and then to done/.
import fs from "node:fs";
import path from "node:path";
import { trigger } from "curupira-sdk";

const MOST_CHARACTERS = 30_000; // the whole prompt must fit in one argument of a command

// A Standard Schema by hand, so that the example needs nothing but the SDK. With zod this is
// z.strictObject({ folder: z.string().refine(isFolder) }).
const settings = {
  "~standard": {
    version: 1,
    vendor: "example-node-inbox",
    validate({ folder, ...others }) {
      const issue = (key, message) => ({ path: [key], message });
      const issues = Object.keys(others).map((key) => issue(key, "the only setting is folder."));
      if (!isFolder(folder)) issues.push(issue("folder", "expected a folder that exists."));
      return issues.length ? { issues } : { value: { folder } };
    },
    jsonSchema: {
      input: () => ({
        properties: { folder: { type: "string", description: "The inbox" } },
        required: ["folder"],
      }),
    },
  },
};

export const notes = trigger({
  description: "Each Markdown file of a folder, by name.",
  settings,
  // The hooks run in new processes and get only the item, so one field is the path.
  fields: ["title", "text", "file"],
  *poll({ folder }) {
    for (const name of fs.readdirSync(folder).sort()) {
      if (!/^[^.].*\.md$/i.test(name)) continue;
      const file = path.resolve(folder, name);
      try {
        yield { title: name.slice(0, -3), text: read(file), file };
      } catch (error) {
        console.error(`${file} is left where it is: ${error.message}. Save it as a short UTF-8 file.`);
      }
    }
  },
  onStarted: ({ file }) => move(file, "", "started"),
  onFinished: ({ file }) => move(file, "started", "done"),
});

function isFolder(folder) {
  return typeof folder === "string" && fs.statSync(folder, { throwIfNoEntry: false })?.isDirectory();
}

function read(file) {
  const text = new TextDecoder("utf-8", { fatal: true }).decode(fs.readFileSync(file));
  if (text.length > MOST_CHARACTERS) throw new Error(`it has over ${MOST_CHARACTERS} characters`);
  return text.replaceAll(/\r\n?/g, "\n");
}

function move(file, from, to) {
  const { dir, base } = path.parse(file);
  const target = path.join(dir, to, to === "done" ? `${Date.now()}-${base}` : base);
  if (fs.existsSync(target)) throw new Error(`${target} has not finished`);
  fs.mkdirSync(path.dirname(target), { recursive: true });
  fs.renameSync(path.join(dir, from, base), target); // atomic, so only one host can claim it
}
