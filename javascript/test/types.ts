// For the type checker alone: what an author's editor infers, and what it refuses.
import { defineTriggers, Failed, RetryLater, runExtension, Skip, trigger } from "../index.js";
import type { Texts, Trigger } from "../index.js";
import { automation } from "../testing.js";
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
    item.more satisfies string | undefined;
    // @ts-expect-error: the item has no such field
    item.titel;
    throw new Skip("closed");
  },
  onFinished(item, attempt) {
    attempt.started?.getTime();
    // @ts-expect-error: there is no such outcome
    if (attempt.outcome === "success") throw new Failed(item.id);
  },
});

new RetryLater(30, "rate limited").seconds satisfies number;
new RetryLater(new Headers().get("Retry-After"), "rate limited");
new RetryLater("rate limited", { cause: 1 });

interface Ticket {
  id: number;
  body?: string;
}
class Row {
  get id() {
    return 1;
  }
}
declare const ticket: Ticket;
declare const fetched: any;

// @ts-expect-error: the items lack a declared field
trigger({ fields: ["id", "title"], *poll() { yield { id: 1, titel: "a" }; } });
// @ts-expect-error: so do those of a list
trigger({ fields: ["id", "title"], poll: async () => [ticket] });
// @ts-expect-error: and a single one
trigger({ fields: ["title"], poll: ({ any }) => (any ? ticket : null) });
// @ts-expect-error: and a Map whose keys are known
trigger({ fields: ["title"], poll: () => [new Map<"id", number>()] });
// @ts-expect-error: with the hook first too
trigger({ fields: ["id", "title"], onStarted(item) { item.id; }, *poll() { yield ticket; } });
trigger({
  fields: ["id"],
  // @ts-expect-error: a hook that comes first gets only the declared fields
  onStarted: ({ idd }) => idd,
  *poll() { yield ticket; },
});
// @ts-expect-error: with no declared fields, a hook still gets only the item's
trigger({ poll: () => [ticket], onFinished: (item) => item.titel });

trigger({ fields: ["id", "body"], poll: () => [ticket, null], onStarted: (item) => item.body.length });
trigger({ fields: ["id"], poll: () => [new Row()] });
trigger({ fields: ["id", "body"], *poll() { yield { id: 1 }; yield { id: 2, body: "a" }; } });
trigger({ fields: ["id"], poll: () => fetched, onStarted: (item) => item.other });
trigger({ fields: ["id"], poll: async () => fetched as any[], onStarted: (item) => item.other });
trigger({ fields: ["id"], poll: (): Record<string, unknown>[] => [] });
trigger({ fields: ["id"], poll: () => null });
trigger({ fields: ["id"], poll: () => [] });
trigger({ fields: ["id"], poll: () => new Map([["id", 1]]) });
trigger({ fields: ["id"], *poll() { yield new Map([["id", 1]]); }, onStarted: (item) => item.other });
trigger({ fields: ["id"], poll: () => [ticket], onStarted(item: Texts<"id">) {} });
trigger({ fields: ["id"], onStarted: ({ id }) => id, poll: () => [new Map([["id", 1]]), ticket] });
trigger<{ n: number }, "id">({ fields: ["id"], poll: ({ n }) => [{ id: n }] });

const listed = trigger({ fields: ["id"], *poll({ more }, { limit }) { yield ticket; } });
[...listed.poll({})] satisfies Ticket[];
listed satisfies Trigger<Record<string, unknown>, "id">;
for await (const one of tickets.poll({ project: "a", size: 1 })) one.id satisfies number;

await automation(trigger({ fields: ["id"], poll: () => [ticket] }));
await automation(() => [ticket]);
const tested = await automation(tickets, { project: "a" });
for (const item of await tested.poll({ limit: 1 })) {
  item.title satisfies string;
  await tested.finish(item, { outcome: "failed" });
  // @ts-expect-error: there is no such member
  await tested.finish(item, { outcom: "failed" });
}

// @ts-expect-error: an item is an object
trigger({ poll: () => 7 });
// @ts-expect-error: there is no such option
trigger({ poll: () => null, onStart() {} });

interface Issue {
  repo: string;
}

const triggers = defineTriggers({
  tickets,
  listed,
  rows: trigger({ fields: ["id"], poll: () => [new Row()] }),
  untyped: ({ repo }) => ({ repo }),
  firstParty: async (settings: { repo: string }): Promise<Issue | null> => settings,
  // @ts-expect-error: an inline trigger is checked too
  lacking: trigger({ fields: ["title"], poll: () => [ticket] }),
  inline: trigger({ settings: z.object({ n: z.number() }), poll: ({ n }) => [{ n: n.toFixed() }] }),
});

await runExtension(triggers, { name: "a", version: "1" });
// @ts-expect-error: the triggers come from defineTriggers
await runExtension({ tickets }, { name: "a", version: "1" });
