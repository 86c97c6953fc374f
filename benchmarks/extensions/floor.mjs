// The same extension as plain.mjs by hand, with no SDK.
let pending = Buffer.alloc(0);
process.stdin.on("data", (chunk) => {
  pending = Buffer.concat([pending, chunk]);
  while (pending.length >= 8) {
    const end = 8 + parseInt(pending.toString("ascii", 0, 8), 16);
    if (pending.length < end) break;
    const { id, method, params } = JSON.parse(pending.toString("utf8", 8, end));
    pending = pending.subarray(end);
    let result = { ok: true };
    if (method === "trigger/poll") {
      const { project, labels } = params.automation;
      const item = { id: "5", title: `${project} is broken`, labels: JSON.stringify(labels) };
      result = { values: Object.entries(item).map(([key, value]) => ({ key, value })) };
    }
    const body = JSON.stringify({ jsonrpc: "2.0", id, result });
    process.stdout.write(Buffer.byteLength(body).toString(16).padStart(8, "0") + body);
  }
});
