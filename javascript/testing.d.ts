import type { Attempt, Texts, Trigger } from "./index.js";

/** A trigger with its settings. Whatever the trigger throws, its methods throw. */
export interface Automation<Field extends string = never> {
  /** One round's items, as text. It also throws for a misspelt field, or name in the prompt. */
  poll(round?: { preview?: boolean; limit?: number }): Promise<Texts<Field>[]>;
  /** Runs `onStarted`. */
  start(item: Texts<Field>, attempt?: Partial<Attempt>): Promise<void>;
  /** Runs `onFinished`. The outcome is "unknown" unless you give one. */
  finish(item: Texts<Field>, attempt?: Partial<Attempt>): Promise<void>;
}

/** Validates an automation's table as the host would at start-up, and rejects with the problems. */
export function automation<Field extends string = never>(
  trigger: (Trigger<any, any, any> & { fields?: readonly Field[] }) | Trigger<any>["poll"],
  table?: Record<string, unknown>,
): Promise<Automation<Field>>;
