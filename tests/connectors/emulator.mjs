// Vercel's emulator of GitHub on 127.0.0.1, until its standard input is closed.
import { pathToFileURL } from "node:url";

const [packages, port] = process.argv.slice(2);
const { createEmulator } = await import(pathToFileURL(`${packages}/emulate/dist/api.js`));
const users = ["lead", "robot", "guest"];
const emulator = await createEmulator({
  service: "github",
  hostname: "127.0.0.1",
  port: Number(port),
  baseUrl: `http://127.0.0.1:${port}`,
  seed: {
    tokens: Object.fromEntries(users.map((login) => [`token-of-${login}`, { login, scopes: ["repo"] }])),
    github: {
      users: users.map((login) => ({ login })),
      repos: [{ owner: "lead", name: "api", auto_init: true }],
    },
  },
});
console.log("ready");
process.stdin.on("end", () => emulator.close()).resume();
