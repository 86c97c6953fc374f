// What a hook knows of the task's run. protocol/schemas/wrap-attempt.json has the members.

/** @import { Attempt } from "../index.d.ts" */

/**
 * The attempt when nothing is known of it, as it is without `curupira-sdk wrap`.
 * @param {"onStarted" | "onFinished"} hook
 * @returns {Attempt}
 */
export function unknownAttempt(hook) {
  const ended = hook === "onFinished";
  return {
    number: 1,
    outcome: ended ? "unknown" : null,
    exitCode: null,
    final: ended ? true : null,
    started: null,
    branch: null,
    worktree: null,
    summary: null,
    reason: null,
    cost: null,
    tokens: null,
    log: null,
    commit: null,
    changed: null,
    checkout: null,
    base: null,
    link: null,
  };
}

/**
 * @param {"onStarted" | "onFinished"} hook
 * @returns {Attempt}
 */
export function currentAttempt(hook) {
  const text = process.env.CURUPIRA_SDK_ATTEMPT || "{}";
  const { exit_code: exitCode = null, started, ...others } = JSON.parse(text);
  const attempt = { ...unknownAttempt(hook), ...others, exitCode };
  return { ...attempt, started: started ? new Date(started) : null };
}

/**
 * A hook with no parameter for the attempt could not tell a failure from a success, so it is
 * called only for a task that finishes.
 * @param {Function} hook
 * @param {Attempt} attempt
 */
export function hears(hook, { outcome }) {
  return hook.length > 1 || (outcome !== "failed" && outcome !== "interrupted");
}
