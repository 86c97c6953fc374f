// The package's exports. `npm run bundle` joins this module and its static imports into
// bundle.js, which is what programs load: the host starts a process for every round and every
// hook, and each further file would add about 2% to a start. What a poll round does not need is
// imported when it is used.

/** @import * as sdk from "../index.d.ts" */

import { Methods, PROTOCOL_VERSION } from "./methods.js";
import { entryServes, holdOutput, serve, takeWire } from "./process.js";

export { Failed, RetryLater, Skip } from "./errors.js";
export { defineTriggers, trigger } from "./triggers.js";

if (entryServes()) holdOutput();

/** @type {typeof sdk.runExtension} */
export const runExtension = async (triggers, about) => {
  const named = typeof about?.name === "string" && typeof about.version === "string";
  if (!(triggers instanceof Map) || !named) {
    throw new TypeError('Write runExtension(defineTriggers({...}), { name: "a", version: "1" }).');
  }
  if (process.argv.includes("--curupira-print-manifest")) {
    const send = takeWire(); // the host wants the manifest and nothing else
    const { manifest } = await import("./manifest.js");
    await send(manifest(triggers, about, PROTOCOL_VERSION));
    process.exit();
  } else if (process.stdin.isTTY) {
    console.error(
      `${about.name} ${about.version} is a Curupira extension. ` +
        `Triggers: ${[...triggers.keys()].join(", ")}.\n` +
        "The host starts it and talks to it over pipes. To try it yourself:\n" +
        `  curupira-sdk try ${process.argv[1]}`,
    );
  } else {
    await serve(new Methods(triggers, about));
  }
};
