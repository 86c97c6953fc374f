// A trigger in a unit test, through the code that serves the host, but with errors as thrown.

/** @import * as testing from "../testing.d.ts" */

import { unknownAttempt } from "./attempt.js";
import { _parts, defineTriggers } from "./index.js";

const { Round, settingsOf, textsOf } = _parts;

/** @type {typeof testing.automation} */
export const automation = async (definition, table = {}) => {
  const [one] = /** @type {any} */ (defineTriggers({ tested: definition }).values());
  await settingsOf(one, table);
  /** @type {any} */
  const tested = {
    async poll({ preview = false, limit = 100 } = {}) {
      const round = new Round(one, table, { preview, limit });
      const items = [];
      try {
        for (let values; items.length < limit && (values = await round.next()); ) {
          items.push(textsOf({ values }));
        }
      } finally {
        await round.close();
      }
      const mistakes = await round.mistakes();
      if (mistakes.length) throw new Error(mistakes.join("\n"));
      return items;
    },
    /** @param {any} item */
    async start(item, attempt = {}) {
      await one.onStarted?.(item, { ...unknownAttempt("onStarted"), ...attempt });
    },
    /** @param {any} item */
    async finish(item, attempt = {}) {
      await one.onFinished?.(item, { ...unknownAttempt("onFinished"), ...attempt });
    },
  };
  return tested;
};
