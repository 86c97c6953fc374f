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

/** What a hook may know about the task's run. Whatever cannot be known is `null`. */
export interface Attempt {
  /** 1 for a key's first attempt, and one more for each retry, veto or repeat. */
  readonly number: number;
  /** "unknown" without `wrap`, or with neither a `task_key` nor the launcher; `null` in `onStarted`. */
  readonly outcome: "succeeded" | "failed" | "interrupted" | "unknown" | null;
  /** The agent's exit status; negative if a signal ended it. */
  readonly exitCode: number | null;
  /** True when no further attempt is planned. */
  readonly final: boolean | null;
  /** When the task was claimed. */
  readonly started: Date | null;
  readonly branch: string | null;
  /** The agent's folder, which is gone when `onFinished` is tried again. */
  readonly worktree: string | null;
  /** The agent's last message, at most 8,000 characters. */
  readonly summary: string | null;
  /** Why the attempt did not succeed. */
  readonly reason: string | null;
  /** US dollars, as the agent reported them. */
  readonly cost: number | null;
  /** Those read and written, as the agent reported them. */
  readonly tokens: number | null;
  /** The file that holds the agent's output. */
  readonly log: string | null;
  /** The worktree's files as the agent left them, kept in `checkout`. */
  readonly commit: string | null;
  /** Whether those differ from the files that the agent was given. */
  readonly changed: boolean | null;
  /** The host's clone, which outlasts the worktree. */
  readonly checkout: string | null;
  /** The commit at which the agent began. */
  readonly base: string | null;
  /** Set it in `onFinished` to the address of what was delivered, such as a pull request. */
  link: string | null;
}

type Nothing = null | undefined | void;
type Found<Item> = Item | Nothing | Iterable<Item | Nothing> | AsyncIterable<Item | Nothing>;
type Gives<Item> = Found<Item> | Promise<Found<Item>>;
type AnyMap = ReadonlyMap<string, unknown>;
/** An item where its type cannot be inferred, as when a hook stands above `poll`. */
type Whole<Field extends string> = Record<Field, unknown> | ReadonlyMap<Field, unknown>;

/** The items in what a `poll` returns. */
type ItemOf<Result> =
  Result extends PromiseLike<infer Later> ? ItemOf<Later>
  : Result extends AnyMap ? Result
  : Result extends Iterable<infer One> | AsyncIterable<infer One> ? Exclude<One, Nothing>
  : Exclude<Result, Nothing>;

type FieldOf<Item> =
  Item extends ReadonlyMap<infer Key, unknown> ? Key & string
  : object extends Required<Item> ? string
  : keyof Item & string;

/** The declared fields that no kind of its items has. */
type Lacking<Field, Result> =
  [ItemOf<Result>] extends [never] ? never : Exclude<Field, FieldOf<ItemOf<Result>>>;

/** What the compiler then shows as missing from `poll`. */
type Complete<Field, Result> =
  [Lacking<Field, Result>] extends [never] ? unknown
  : { poll: { "its items lack the declared field": Lacking<Field, Result> } };

/** An item as a hook gets it: each field is the text that the host was sent. */
export type Texts<Field extends string = never> = Record<Field, string> & {
  [name: string]: string | undefined;
};

/** The same, with no field but those of the item's type. */
type TextsOf<Field extends string, Result> =
  [ItemOf<Result>] extends [never] ? Texts<Field>
  : string extends FieldOf<ItemOf<Result>> ? Texts<Field>
  : Record<Field, string> & Partial<Record<FieldOf<ItemOf<Result>>, string>>;

interface Options<Settings, Field extends string> {
  /** Checks the automation's table. `poll` gets what it gives. */
  settings?: StandardSchema<Settings>;
  /** The fields that prompts may use. One that an item lacks is sent as `null`. */
  fields?: readonly Field[];
  /** The environment variables that it reads as secrets. `curupira-sdk host` keeps them from agents. */
  secrets?: readonly string[];
  /** Shown by tools, beside the settings. */
  description?: string;
}

/** What `trigger` takes. Write `poll` above the hooks, whose item is inferred from it. */
interface Definition<Settings, Field extends string, Result> extends Options<Settings, Field> {
  /** Yields items, returns a list of them, or returns one item or `null` from each call. */
  poll(settings: NoInfer<Settings>, poll: Poll): Result;
  /** Runs before the agent, in a new process. Throwing vetoes the task. */
  onStarted?(item: NoInfer<TextsOf<Field, Result>>, attempt: Attempt): unknown;
  /** Runs after the agent, in a new process. With no `attempt` parameter, never after a failure. */
  onFinished?(item: NoInfer<TextsOf<Field, Result>>, attempt: Attempt): unknown;
}

export interface Trigger<
  Settings = Record<string, unknown>,
  Field extends string = never,
  Result = Gives<[Field] extends [never] ? object : { [Name in Field]?: unknown } | AnyMap>,
> extends Options<Settings, Field> {
  poll(settings: Settings, poll: Poll): Result;
  onStarted?(item: Texts<Field>, attempt: Attempt): unknown;
  onFinished?(item: Texts<Field>, attempt: Attempt): unknown;
}

/** What `trigger` gives. A test may call it with only the first argument. */
export interface Defined<Settings, Field extends string, Result>
  extends Trigger<Settings, Field, Result> {
  poll(settings: Settings, poll?: Poll): Result;
  onStarted?(item: Texts<Field>, attempt?: Attempt): unknown;
  onFinished?(item: Texts<Field>, attempt?: Attempt): unknown;
}

type AnyTrigger = Trigger<any, any, Gives<object>>;

/** Triggers by the names that the host knows them by. */
export type Triggers = ReadonlyMap<string, AnyTrigger>;

export interface About {
  /** The npm package's name. `wrap` files the record of tasks under it. */
  name: string;
  version: string;
  /** Printed in place of the generated manifest, with `{version}` filled in. */
  manifestTemplate?: string;
}

/** Describes a trigger that has settings, declared fields or hooks, and infers their types. */
export function trigger<
  Settings = Record<string, unknown>,
  const Field extends string = never,
  Result extends Gives<object> = Gives<[Field] extends [never] ? object : Whole<Field>>,
>(
  definition: Definition<Settings, Field, Result> & NoInfer<Complete<Field, Result>>,
): Defined<Settings, NoInfer<Field>, NoInfer<Result>>;

/** Names each trigger after its property, in kebab-case. A bare function is a trigger's `poll`. */
export function defineTriggers(
  triggers: Record<string, AnyTrigger | Trigger<any>["poll"]>,
): Triggers;

/** Serves the host on stdin and stdout, or answers `--curupira-print-manifest`. */
export function runExtension(triggers: Triggers, about: About): Promise<void>;

/**
 * Not now. From `poll` it ends the round, where another error may stop the host. Behind `wrap`, from
 * a hook, it puts off that task, or the next try of `onFinished`.
 */
export class RetryLater extends Error {
  /** @param seconds A duration, a moment, or a `Retry-After` header. `null` is a minute. */
  constructor(seconds?: number | string | Date | null, reason?: string);
  constructor(reason: string, options?: { cause?: unknown });
  readonly seconds: number;
}

/** From a hook behind `wrap`: the task is no longer wanted, and rests as `skipped`. */
export class Skip extends Error {}

/** From `onFinished` behind `wrap`: the attempt is a failure, and the hook is called again. */
export class Failed extends Error {}
