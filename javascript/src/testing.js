// A trigger in a unit test, through the code that serves the host, but with errors as thrown.

/** @import * as testing from "../testing.d.ts" */

import { hears, unknownAttempt } from "./attempt.js";
import { textsOf } from "./items.js";
import { Round } from "./round.js";
import { defineTriggers, settingsOf } from "./triggers.js";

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
      const ended = { ...unknownAttempt("onFinished"), ...attempt };
      if (one.onFinished && hears(one.onFinished, ended)) await one.onFinished(item, ended);
    },
  };
  return tested;
};
