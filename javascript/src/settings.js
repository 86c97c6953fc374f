// A trigger's settings, through any library that implements Standard Schema.

/** @import { Trigger } from "./triggers.js" */

export const WRAP_KEYS = [
  "task_key",
  "task_scope",
  "task_retries",
  "task_daily_limit",
  "task_daily_cost",
  "task_must_change",
  "task_backlog",
];

/**
 * The JSON Schema of the settings, where their library can write one.
 * @param {Trigger} one
 * @returns {{ [keyword: string]: any }}
 */
export function schemaOf({ settings, description }) {
  let schema;
  try {
    // Without that option, zod refuses a whole schema for one date in it.
    const options = { target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } };
    schema = settings?.["~standard"].jsonSchema?.input(options);
  } catch (error) {
    console.error(`The settings have no JSON Schema for tools to read: ${error}`);
  }
  return { type: "object", ...schema, ...(description && { description }) };
}

/**
 * @param {Trigger} one
 * @param {Record<string, unknown>} written
 * @returns {Promise<{ value?: unknown, problems?: string[] }>}
 */
export async function check(one, written) {
  // Ignoring one of these would repeat tasks that the user believes to run once.
  const idle = WRAP_KEYS.find((key) => key in written && !schemaOf(one).properties?.[key]);
  if (idle) {
    const fix = "Start it through `curupira-sdk wrap`, which does.";
    return { problems: [`${idle}: this extension keeps no record of tasks. ${fix}`] };
  }
  const checked = (await one.settings?.["~standard"].validate(written)) ?? { value: written };
  if (!checked.issues) return { value: checked.value };
  const problems = checked.issues.map(({ path = [], message }) => {
    const keys = Array.from(path, (step) => String(typeof step === "object" ? step.key : step));
    return keys.length ? `${keys.join(".")}: ${message}` : message;
  });
  return { problems };
}
