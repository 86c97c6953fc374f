// Telling `curupira-sdk host` what is secret, so that it can keep that from agents. Each line of
// its file `secrets.v1` is a variable's name, or a place in the host's settings. No value goes in.

/** @import { Trigger } from "./triggers.js" */
/** @typedef {(string | number)[]} Path */

import { schemaOf } from "./settings.js";

/** @param {Iterable<string>} names */
export async function declareVariables(names) {
  const shared = (process.env.CURUPIRA_SDK_SHARE ?? "").split(/[\s,]+/);
  for (const name of names) {
    if ((await tell(name)) && process.env[name] && !shared.includes(name)) {
      console.error(
        `curupira-sdk host: ${name} is withheld from agents. ` +
          "To give it to them, name it in CURUPIRA_SDK_SHARE.",
      );
    }
  }
}

/**
 * @param {Trigger} one
 * @param {Record<string, unknown>} table
 */
export async function declareSettings(one, table) {
  const root = schemaOf(one);
  for (const path of secretPaths(root, [root], table, [])) await tell([table.trigger_type, ...path]);
}

/**
 * Whether the launcher is still there, and this is news to it. An error stops the extension,
 * so no agent starts with a secret that the launcher has not heard of.
 * @param {unknown} declaration
 */
async function tell(declaration) {
  // The import would add 5% to a start, but a Node before 20.16 has no other way.
  const fs = process.getBuiltinModule?.("node:fs") ?? (await import("node:fs"));
  const [file, line] = [`${process.env._CURUPIRA_SDK_RUN}/secrets.v1`, JSON.stringify(declaration)];
  if (!fs.existsSync(file) || fs.readFileSync(file, "utf8").split("\n").includes(line)) return false;
  fs.appendFileSync(file, `${line}\n`);
  return true;
}

/**
 * Where `value` has something that one of these schemas marks `writeOnly`.
 * @param {any} root
 * @param {any[]} schemas
 * @param {unknown} value
 * @param {Path} path
 * @returns {Path[]}
 */
function secretPaths(root, schemas, value, path) {
  const all = alternatives(root, schemas);
  if (all.some((schema) => schema.writeOnly === true)) return [path];
  if (typeof value !== "object" || value === null) return [];
  const parts = Array.isArray(value) ? [...value.entries()] : Object.entries(value);
  return parts.flatMap(([step, part]) => {
    const inner = all.flatMap((schema) =>
      typeof step === "number"
        ? (schema.prefixItems?.[step] ?? schema.items)
        : (schema.properties?.[step] ?? [
            schema.additionalProperties,
            ...Object.values(schema.patternProperties ?? {}),
          ]),
    );
    return secretPaths(root, inner, part, [...path, step]);
  });
}

/**
 * These schemas, with the members of their unions and what their `$ref`s point at.
 * @param {any} root
 * @param {any[]} schemas
 */
function alternatives(root, schemas) {
  const found = new Set(schemas);
  for (const schema of found) {
    for (const other of [schema?.anyOf, schema?.oneOf, schema?.allOf].flat()) found.add(other);
    if (typeof schema?.$ref !== "string") continue;
    /** @type {string[]} */
    const steps = schema.$ref.split("/").slice(1);
    const names = steps.map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    found.add(names.reduce((part, name) => part?.[name], root));
  }
  return [...found].filter(Boolean);
}
