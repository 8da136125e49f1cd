// Carries Claude Code's events to `acmctl hook run`, and its answers back. acmctl makes every decision.
import { settings } from "./settings.mjs";

const COMPACT_TIMEOUT_MS = 30_000;
const TOOL_TIMEOUT_MS = 120_000; // the first search reads all of a project's sessions
const REDRAW_MS = 300; // a line that is logged sooner stands above the rows, which the client draws again

let summaries = 0; // those under way; a subagent's compaction meanwhile must not cost them their checkpoint

// Returns acmctl's answer. Throws if acmctl is missing, fails or takes too long.
async function ask($, call, timeoutMs) {
  const { transcriptPath } = await $.session.info();
  const stdin = JSON.stringify({ ...call, transcript_path: transcriptPath });
  const deadline = Date.now() + timeoutMs;
  let failure;
  for (const command of settings.commands) {
    let ran;
    try {
      ran = await $.process.run(command, { stdin, timeoutMs });
    } catch (error) {
      if (Date.now() >= deadline) throw new Error(`no answer in ${timeoutMs / 1000} seconds`);
      failure ??= error;
      continue;
    }
    if (ran.exitCode !== 0) throw new Error(ran.stderr.trim().split("\n").at(-1) || `exit code ${ran.exitCode}`);
    return JSON.parse(ran.stdout);
  }
  throw failure;
}

async function compact($, e, next) {
  // A summary made ahead of time would be paid for and never used.
  if (e.trigger === "precompute") return { skip: "acmctl compacts when it is needed" };
  try {
    const call = {
      hook_event_name: "PluginCompact",
      agent_id: e.agentId,
      trigger: e.trigger,
      focus: e.instructions,
      budget: settings.budget,
      handles: e.messages.map((row) => row.handle),
    };
    const answer = await ask($, call, COMPACT_TIMEOUT_MS);
    if (answer.error) throw new Error(answer.error);
    if (!answer.rows) return { skip: answer.line };
    const live = new Map(e.messages.map((row) => [row.handle, row]));
    const messages = answer.rows.map((row) => live.get(row.handle) ?? row);
    if (!summaries) await $.env.set("ACMCTL_COMPACTED", "1");
    $.clock.after(REDRAW_MS, () => $.ui.log(answer.line));
    return { messages };
  } catch (error) {
    $.ui.log(`Could not compact, so Claude Code's own summary runs: ${error.message}`);
  }
  summaries += 1;
  try {
    await $.env.set("ACMCTL_COMPACTED", "0");
    return await next(e);
  } finally {
    summaries -= 1;
  }
}

async function callTool($, e, tool) {
  try {
    const call = { hook_event_name: "PluginTool", agent_id: e.agentId, tool, query: e.query };
    const answer = await ask($, call, TOOL_TIMEOUT_MS);
    return answer.error ? { deny: answer.error } : { result: answer.text };
  } catch (error) {
    return { deny: `acmctl did not answer: ${error.message}` };
  }
}

export function register(on) {
  on("session.compact", ($, e, next) => compact($, e, next));
  on("tool.call", { tool: "mcp__acmctl__recall" }, ($, e) => callTool($, e, "recall"));
  on("tool.call", { tool: "mcp__acmctl__search" }, ($, e) => callTool($, e, "search"));
  on("session.start", async ($, e, next) => {
    await $.env.set("ACMCTL_COMPACTED", "0"); // a client that was started from another inherits it
    if (settings.window) {
      const set = await $.env.set("CLAUDE_CODE_AUTO_COMPACT_WINDOW", String(settings.window));
      if (set?.deny) $.ui.log(`--at has no effect in this session: ${set.deny}`);
    }
    for (const tool of settings.tools) await $.tool.register(tool);
    return next(e);
  });
}
