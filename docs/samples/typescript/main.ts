#!/usr/bin/env node
import { defineTriggers, Failed, runExtension, Skip, trigger } from "curupira-sdk";
import { appendFileSync, readFileSync } from "node:fs";

interface Ticket {
  id: number;
  title: string;
}

const read = (): Ticket[] => JSON.parse(readFileSync("tickets.json", "utf8"));
const comment = (id: string, text: string) => appendFileSync("comments.txt", `#${id} ${text}\n`);

const tickets = trigger({
  fields: ["id", "title"],
  poll: read,
  onStarted({ id }) {
    if (!read().some((ticket) => String(ticket.id) === id)) throw new Skip("it was closed");
  },
  onFinished({ id }, attempt) {
    if (attempt.outcome === "succeeded") {
      if (attempt.changed === false) throw new Failed("the agent changed nothing");
      comment(id, `is done in ${attempt.commit}`);
    } else if (attempt.final) {
      comment(id, `${attempt.outcome}: ${attempt.reason}`);
    }
  },
});

await runExtension(defineTriggers({ tickets }), { name: "acme-tickets", version: "1.0.0" });
