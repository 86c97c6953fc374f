// For the type checker alone: what an author's editor infers, and what it refuses.
import { defineTriggers, RetryLater, runExtension, trigger } from "../index.js";
import { z } from "zod";

const tickets = trigger({
  settings: z.strictObject({ project: z.string(), size: z.number().default(5) }),
  fields: ["id", "title"],
  async *poll(settings, { preview }) {
    settings.project satisfies string;
    settings.size satisfies number;
    preview satisfies boolean;
    // @ts-expect-error: there is no such setting
    settings.projcet;
    yield { id: 1, title: "a", more: [] };
    throw new RetryLater("rate limited");
  },
  onStarted(item) {
    item.title satisfies string;
    // @ts-expect-error: a hook gets text
    item.id satisfies number;
    // @ts-expect-error: an undeclared field may be missing
    item.more satisfies string;
  },
});

// @ts-expect-error: an item is an object
trigger({ poll: () => 7 });
// @ts-expect-error: there is no such option
trigger({ poll: () => null, onStart() {} });

interface Issue {
  repo: string;
}

const triggers = defineTriggers({
  tickets,
  untyped: ({ repo }) => ({ repo }),
  firstParty: async (settings: { repo: string }): Promise<Issue | null> => settings,
  inline: trigger({ settings: z.object({ n: z.number() }), poll: ({ n }) => [{ n: n.toFixed() }] }),
});

await runExtension(triggers, { name: "a", version: "1" });
// @ts-expect-error: the triggers come from defineTriggers
await runExtension({ tickets }, { name: "a", version: "1" });
