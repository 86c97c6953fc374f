/** @import { About, Triggers } from "../index.d.ts" */

/**
 * @param {Triggers} triggers
 * @param {About} about
 * @param {number} protocol
 */
export function manifest(triggers, { name, version, manifestTemplate }, protocol) {
  if (manifestTemplate) return `${manifestTemplate.replaceAll("{version}", () => version)}\n`;
  return `manifest_version = 1
name = ${quote(name.replace(/^@/, "").replace(/[^\w-]+/g, "-"))}
version = ${quote(version)}
protocol_version = ${protocol}
runtime = "node"
kind = "trigger"
trigger_types = [${Array.from(triggers.keys(), quote).join(", ")}]

[launch]
type = "npx"
package = ${quote(name)}
version = ${quote(version)}
`;
}

/**
 * A JSON string is a TOML string, but for DEL and lone surrogates.
 * @param {string} text
 */
function quote(text) {
  return JSON.stringify(text.toWellFormed()).replaceAll("\x7f", "\\u007f");
}
