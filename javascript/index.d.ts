/** What the SDK needs of a Standard Schema, such as one of zod, Valibot or ArkType. */
export interface StandardSchema<Output = unknown> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Checked<Output> | Promise<Checked<Output>>;
    readonly types?: { readonly output: Output } | undefined;
    readonly jsonSchema?: {
      input(options: { target: string; libraryOptions?: Record<string, unknown> }): object;
    };
  };
}

type Checked<Output> =
  | { readonly value: Output; readonly issues?: undefined }
  | { readonly issues: readonly Issue[] };

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

/** What a trigger may know about the round. */
export interface Poll {
  /** True in a dry run, which must change nothing. */
  readonly preview: boolean;
  /** The most items that the host takes in this round. */
  readonly limit: number;
  /** The automation's `repository`, an alias from the host's settings. */
  readonly repository: string;
}

type Nothing = null | undefined | void;
type Found<Item> = Item | Nothing | Iterable<Item | Nothing> | AsyncIterable<Item | Nothing>;
type Item<Field extends string> = [Field] extends [never] ? object : { [Name in Field]?: unknown };

/** An item as a hook gets it: each field is the text that the host was sent. */
export type Texts<Field extends string = never> = Record<Field, string> & {
  [name: string]: string | undefined;
};

export interface Trigger<Settings = Record<string, unknown>, Field extends string = never> {
  /** Checks the automation's table. `poll` gets what it gives. */
  settings?: StandardSchema<Settings>;
  /** The fields that prompts may use. One that an item lacks is sent as `null`. */
  fields?: readonly Field[];
  /** Shown by tools, beside the settings. */
  description?: string;
  /** Yields items, returns a list of them, or returns one item or `null` from each call. */
  poll(
    settings: NoInfer<Settings>,
    poll: Poll,
  ): Found<Item<NoInfer<Field>>> | Promise<Found<Item<NoInfer<Field>>>>;
  /** Runs before the agent, in a new process. Throwing vetoes the task. */
  onStarted?(item: Texts<NoInfer<Field>>): unknown;
  /** Runs after the agent, in a new process, however the agent ended. */
  onFinished?(item: Texts<NoInfer<Field>>): unknown;
}

/** Triggers by the names that the host knows them by. */
export type Triggers = ReadonlyMap<string, Trigger<any, any>>;

export interface About {
  /** The npm package's name. `wrap` files the record of tasks under it. */
  name: string;
  version: string;
  /** Printed in place of the generated manifest, with `{version}` filled in. */
  manifestTemplate?: string;
}

/** Describes a trigger that has settings, declared fields or hooks, and infers their types. */
export function trigger<Settings = Record<string, unknown>, const Field extends string = never>(
  definition: Trigger<Settings, Field>,
): Trigger<Settings, Field>;

/** Names each trigger after its property, in kebab-case. A bare function is a trigger's `poll`. */
export function defineTriggers(
  triggers: Record<string, Trigger<any, any> | Trigger<any>["poll"]>,
): Triggers;

/** Serves the host on stdin and stdout, or answers `--curupira-print-manifest`. */
export function runExtension(triggers: Triggers, about: About): Promise<void>;

/** Throw it from a trigger to end the round. Any other error stops the host. */
export class RetryLater extends Error {}
