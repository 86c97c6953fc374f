#!/usr/bin/env node
import { defineTriggers, runExtension } from "curupira-sdk";
import { notes } from "./inbox.js";

await runExtension(defineTriggers({ notes }), { name: "example-node-inbox", version: "1.0.0" });
