// Loads the plugin in the folder given, fires the events on stdin as Claude Code would, and prints what happened.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { transcriptPath, events } = JSON.parse(readFileSync(0, "utf8"));
const seen = { results: [], lines: [], env: {}, tools: [] };
const SPEED = 100; // a program that hangs is given a hundredth of its time
const now = Date.now;
let skipped = 0;
Date.now = () => now() + skipped;

const $ = {
  session: { info: async () => ({ transcriptPath }) },
  clock: { after: (ms, run) => run() },
  ui: { log: (line) => seen.lines.push(line) },
  env: { set: async (name, value) => ((seen.env[name] = value), {}) },
  tool: { register: async (tool) => seen.tools.push(tool.name) },
  process: {
    async run([program, ...words], { stdin, timeoutMs }) {
      const timeout = words.includes("hang") ? timeoutMs / SPEED : timeoutMs;
      const ran = spawnSync(program, words, { input: stdin, timeout, encoding: "utf8" });
      if (ran.error?.code === "ETIMEDOUT") skipped += timeoutMs;
      if (ran.status === null) throw ran.error;
      return { exitCode: ran.status, stdout: ran.stdout, stderr: ran.stderr };
    },
  },
};

const hooks = [];
const { register } = await import(pathToFileURL(`${process.argv[2]}/hooks/register.mjs`));
register((name, ...rest) => hooks.push({ name, hook: rest.pop(), matcher: rest.pop() ?? {} }));
for (const [name, e] of events) {
  const { hook } = hooks.find((one) => one.name === name && one.matcher.tool === e.tool);
  seen.results.push(await hook($, e, async () => "the client's own"));
}
console.log(JSON.stringify(seen));
