import { defineTriggers, runExtension } from "curupira-sdk";

const triggers = defineTriggers({
  tickets: ({ project, labels = [], size = 5 }) => ({ id: size, title: `${project} is broken`, labels }),
});

await runExtension(triggers, { name: "bench", version: "1.0.0" });
