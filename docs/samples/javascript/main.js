#!/usr/bin/env node
import { defineTriggers, runExtension } from "curupira-sdk";
import { openBoxes } from "./boxes.js";

await runExtension(defineTriggers({ openBoxes }), { name: "acme-todo", version: "1.0.0" });
