// Written by `calldebug install opencode`, which overwrites it. It reports to a calldebug bot.
import { spawn } from "node:child_process";

const COMMAND = [];

// `opencode run` refuses at once what it would have to ask, and nobody is waited for.
const QUESTION_MS = 2000;
const HOOK_MS = 3000;
const MOST_BYTES = 4 << 20;
const MOST_QUEUED = 1000;

export const CallDebug = async (context) => {
  const content = !/^(0|false|no|off)$/i.test((process.env.CALL_MODEL_CONTENT ?? "").trim());
  const sessions = new Map(); // those at work
  const launches = new Map(); // by the subagent's session
  const questions = new Map();
  const queue = [];
  let servers = {};
  let sending;

  // One hook at a time, so that order is kept. OpenCode waits for none, until it exits.
  const sendAll = async () => {
    while (queue.length) {
      const batch = [queue.shift()];
      let size = batch[0].length;
      while (queue.length && (size += queue[0].length) < MOST_BYTES) batch.push(queue.shift());
      await new Promise((done) => {
        const options = { stdio: ["pipe", "ignore", "ignore"], timeout: HOOK_MS };
        const hook = spawn(COMMAND[0], COMMAND.slice(1), { ...options, killSignal: "SIGKILL", windowsHide: true });
        hook.on("error", done).on("close", done);
        hook.stdin.on("error", () => {});
        hook.stdin.end(`{"servers":${JSON.stringify(servers)},"reports":[${batch}]}`);
      }).catch(() => {});
    }
    sending = undefined;
  };

  const report = ({ run, subagent }, type, fields) => {
    if (queue.length >= MOST_QUEUED && type !== "end") return;
    queue.push(JSON.stringify({ type, ...run, subagent, time: Date.now(), ...fields }));
    sending ??= sendAll();
  };

  const onPrompt = ({ message, parts }) => {
    const id = message.sessionID;
    const text = parts.filter((part) => part.type === "text").map((part) => part.text).join("\n");
    if (!sessions.has(id)) {
      const launch = launches.get(id);
      const run = launch?.run ?? { session: id, turn: message.id };
      const fresh = { prompts: [], steps: new Map(), calls: new Map() };
      sessions.set(id, { run, subagent: launch?.subagent, launch, ...fresh });
      const model = message.model?.modelID;
      if (!launch) report({ run }, "prompt", { text, model, folder: context?.directory });
    }
    if (content) sessions.get(id).prompts.push({ text });
  };

  const onReply = (session, info) => {
    if (info.role !== "assistant" || info.time?.completed || session.steps.has(info.id)) return;
    const step = { model: info.modelID, asked: info.time?.created, parts: new Map() };
    session.steps.set(info.id, { ...step, prompts: session.prompts.splice(0) });
  };

  const onTool = (session, part) => {
    const { status, input, output, error, metadata = {} } = part.state;
    const child = part.tool === "task" ? metadata.sessionId : undefined;
    if (child && status === "running" && launches.get(child)?.subagent.call_id !== part.callID) {
      const subagent = { call_id: part.callID, name: input?.description };
      launches.set(child, { run: session.run, subagent });
    }
    // The rest of the metadata may hold whole files.
    const { exit, diff, interrupted } = metadata;
    const state = { status, input, output, error, metadata: { exit, diff, interrupted } };
    const slim = { type: "tool", tool: part.tool, callID: part.callID, state };
    if (status !== "pending" && session.calls.get(part.id) !== status) {
      session.calls.set(part.id, status);
      report(session, "tool", { part: slim, error: launches.get(child)?.error });
    }
    return slim;
  };

  const onStepEnd = (session, step, { id, tokens, cost, reason }) => {
    const parts = [...step.parts.values()];
    const whole = { ...step, id, tokens, cost, parts: content ? parts : [] };
    const system = session.earlier || !content ? undefined : session.system?.join("\n");
    report(session, "step", { step: whole, earlier: session.earlier, system, content });
    session.earlier = { ...whole, prompts: [] };
    session.answer = parts.filter((part) => part.type === "text").map((part) => part.text).join("\n\n");
    session.finished = reason !== "tool-calls";
    session.error = undefined; // it has got over it
    step.parts = new Map();
    step.prompts = [];
  };

  const onPart = (session, part) => {
    const step = session.steps.get(part.messageID);
    if (!step) return;
    if (part.type === "step-finish") return onStepEnd(session, step, part);
    if (!["tool", "text", "reasoning"].includes(part.type)) return;
    // A step lasts until its tools have ended, and the reply only until its last part.
    if (part.type !== "tool" || !step.parts.has(part.id)) step.replied = Date.now();
    const { type, text } = part;
    step.parts.set(part.id, type === "tool" ? onTool(session, part) : { type, text });
  };

  const onEnd = (id) => {
    const session = sessions.get(id);
    sessions.delete(id);
    const { error, answer, finished } = session;
    if (session.launch) return void (session.launch.error = error);
    report(session, "end", { error, answer, finished });
    for (const [child, launch] of launches) if (launch.run === session.run) launches.delete(child);
  };

  const onEvent = ({ type, properties: it }) => {
    const id = it?.sessionID ?? it?.part?.sessionID ?? it?.info?.sessionID;
    const session = sessions.get(id);
    if (!session) return;
    if (type === "message.updated") onReply(session, it.info);
    else if (type === "message.part.updated") onPart(session, it.part);
    else if (type === "session.error") session.error = it.error;
    else if (type === "session.idle") onEnd(id);
    else if (/^(permission|question)\.asked$/.test(type)) {
      const question = it.questions ?? { tool: it.permission, input: it.patterns };
      const ring = () => sessions.has(id) && report(session, "waiting", { need: type.split(".")[0], question });
      questions.set(it.id, setTimeout(ring, QUESTION_MS).unref());
    } else if (/^(permission|question)\.(replied|rejected)$/.test(type)) {
      clearTimeout(questions.get(it.requestID));
      questions.delete(it.requestID);
    }
  };

  // A fault here, as after a change of format, must not reach the agent.
  const guarded = (hook) => async (...given) => {
    try {
      await hook(...given);
    } catch {}
  };

  return {
    config: guarded((config) => {
      const names = Object.keys(config.mcp ?? {}).map((name) => name.replace(/[^\w-]/g, "_"));
      servers = Object.fromEntries(names.map((name) => [name, true]));
    }),
    "chat.message": guarded((_, output) => onPrompt(output)),
    // Requests for a title pass here too, and only the hook after it says whose the prompt is.
    "experimental.chat.system.transform": guarded(({ sessionID }, { system }) => {
      sessions.get(sessionID).offered = system;
    }),
    "chat.params": guarded(({ sessionID, agent }) => {
      const session = sessions.get(sessionID);
      if (agent !== "title") session.system = session.offered;
    }),
    event: guarded(({ event }) => onEvent(event)),
    dispose: guarded(() => {
      [...sessions.keys()].forEach(onEnd);
      return Promise.race([sending, new Promise((done) => setTimeout(done, HOOK_MS).unref())]);
    }),
  };
};
