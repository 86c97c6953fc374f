// The host above this process. An error in a poll's reply stops it, and that kills its agents.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";

/** @typedef {{ pid: number, parent: number, words: string[] }} Process */

/** Whether that host watches, or has something at work beside us. False if none is found. */
export function mustGoOn() {
  // The harness and `try` set this, since an agent that runs them has a host above it.
  const all = process.env._CURUPIRA_SDK_MODEL ? [] : processes();
  let below = all.find(({ pid }) => pid === process.pid);
  while (below) {
    const { pid: ours, parent } = below;
    const above = all.find(({ pid }) => pid === parent && pid !== ours);
    const [program = "", ...words] = above?.words ?? [];
    if (/^curu/i.test(basename(program)) && (words.includes("run") || words.includes("tui"))) {
      const watches = words.includes("tui") || words.includes("--watch");
      return watches || all.some((one) => one.parent === parent && one.pid !== ours);
    }
    below = above;
  }
  return false;
}

/** @returns {Process[]} None on Windows, where Node cannot list them. */
function processes() {
  if (process.platform === "linux") return readdirSync("/proc").flatMap(fromProc);
  if (process.platform === "win32") return [];
  const table = execFileSync("/bin/ps", ["-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "args="]);
  return String(table)
    .split("\n")
    .map((line) => line.trim().split(/\s+/))
    .map(([pid, parent, ...words]) => ({ pid: Number(pid), parent: Number(parent), words }));
}

/** @param {string} name Containers often have no `ps`. */
function fromProc(name) {
  try {
    const stat = readFileSync(`/proc/${Number(name)}/stat`, "utf8");
    const [state, parent] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const words = readFileSync(`/proc/${name}/cmdline`, "utf8").split("\0");
    return state === "Z" ? [] : [{ pid: Number(name), parent: Number(parent), words }];
  } catch {
    return []; // it is no process, or has just ended
  }
}
