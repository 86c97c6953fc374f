const ITEMS = [
  { id: "1", title: "Write the README" },
  { id: "2", title: "Add a licence" },
];
let sent = 0;

const methods = {
  initialize: ({ protocol_version }) =>
    protocol_version === 2 && { protocol_version, server_info: { name: "by-hand", version: "1" } },
  describe: () => ({ triggers: [{ trigger_type: "items" }] }),
  "trigger/schema": () => ({ schema: { type: "object" }, prompt_fields: ["id", "title"] }),
  "trigger/validate": () => ({ ok: true }),
  "trigger/poll"({ limit }) {
    const item = ITEMS[sent++];
    if (!item || sent === limit) sent = 0; // the next poll is another automation's
    return { values: item ? Object.entries(item).map(([key, value]) => ({ key, value })) : null };
  },
  "trigger/onStarted": () => ({}),
  "trigger/onFinished": () => ({}),
  shutdown: () => ({}),
};

let pending = Buffer.alloc(0);
for await (const chunk of process.stdin) {
  pending = Buffer.concat([pending, chunk]);
  while (pending.length >= 8) {
    const end = 8 + parseInt(pending.toString("ascii", 0, 8), 16);
    if (pending.length < end) break;
    const { id, method, params } = JSON.parse(pending.toString("utf8", 8, end));
    pending = pending.subarray(end);
    const result = methods[method]?.(params);
    const outcome = result ? { result } : { error: { code: -32601, message: "not supported" } };
    const body = JSON.stringify({ jsonrpc: "2.0", id, ...outcome });
    process.stdout.write(Buffer.byteLength(body).toString(16).padStart(8, "0") + body);
  }
}
