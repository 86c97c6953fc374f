// Joins src/ into bundle.js. Run as a program, it writes that file.

import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

export const BUNDLE = new URL("bundle.js", import.meta.url);
// These are imported when they are used, and so must import nothing that is in the bundle.
const LAZY = ["attempt", "host", "manifest", "secrets", "settings", "spelling"];

export function bundled() {
  const { outputFiles } = buildSync({
    absWorkingDir: fileURLToPath(new URL(".", import.meta.url)),
    entryPoints: ["src/index.js"],
    banner: { js: "// Generated from src/ by `npm run bundle`. Do not edit." },
    bundle: true,
    external: LAZY.map((name) => `./src/${name}.js`),
    outfile: "bundle.js",
    format: "esm",
    platform: "node",
    minifyWhitespace: true,
    lineLimit: 400,
    write: false,
  });
  return outputFiles[0].text;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) writeFileSync(BUNDLE, bundled());
