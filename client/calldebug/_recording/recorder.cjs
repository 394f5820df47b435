// Records a Node program's model requests for a calldebug bot. It needs Node 18 and no package.
//
//   CALL_URL=http://127.0.0.1:8787 node --import ./recorder.cjs agent.mjs
//
// It follows the same rules as the Python recorder, and sends the same events.
"use strict";

const MAX_BYTES = 6 * 1024 * 1024; // of a response, and of the messages that a request adds
const TAIL_BYTES = 256 * 1024; // kept of a longer response, as its end has the usage
const QUEUE_BYTES = 32 * 1024 * 1024;
const BATCH_BYTES = 1024 * 1024;
const HEARTBEAT_MS = 15_000;
const RETRY_MS = 90_000; // the SDKs wait up to 60 s before a retry
const IDLE_MS = 3_600_000;
const EXIT_MS = 2000;
const MOST_OPEN = 5000;
const MOST_ANSWERED = 1000;

const PATHS = {
  chat: /\/chat\/completions\/?$/,
  responses: /\/responses\/?$/,
  anthropic: /(\/messages|:(streamR|r)awPredict)\/?$/,
  gemini: /:(streamG|g)enerateContent$/,
};
const LIST_KEYS = { chat: "messages", anthropic: "messages", responses: "input", gemini: "contents" };
// The calls that the program runs. The provider runs the others itself.
const CALL_TYPES = /^(tool_use|mcp_approval_request|(function|custom_tool|computer|(local_)?shell|apply_patch)_call)$/;
// The keys that lead from a response, or from a chunk of one, to its tool calls.
const CONTAINERS = /^(choices|candidates|message|delta|tool_calls|function|content|content_block|parts|response|output|item)$/;
// What a response keeps when prompts and replies are not to leave the process.
const NOT_CONTENT = new Set(
  `id call_id type index output_index name model modelVersion status usage usageMetadata service_tier
  role error finish_reason finishReason stop_reason incomplete_details promptFeedback`.split(/\s+/),
);
const ARGUMENTS = /^(arguments|input|partial_json|functionCall|function_call)$/;
const STREAM_END = /"(finish_reason|finishReason|stop_reason|blockReason)": ?"(?!error)|"response\.(completed|incomplete)"|^data: \[DONE\]/m;
const STREAM_ERROR = /^data: ?\{"error"|^event: ?error|"response\.failed"/m;

const OTHER_READERS = ["arrayBuffer", "blob", "clone", "formData"];

const setting = (name) => (process.env[name] ?? "").trim();
const isOff = (name) => /^(0|false|no|off)$/i.test(setting(name));
const originalFetch = globalThis.fetch;

// Reading requests and responses

function* toolCalls(value) {
  if (Array.isArray(value)) {
    for (const item of value) yield* toolCalls(item);
  } else if (value && typeof value === "object" && !(value.index && "finish_reason" in value)) {
    const named = value.functionCall ?? value.function ?? value.custom ?? value.function_call;
    if (CALL_TYPES.test(value.type)) {
      yield { id: value.call_id || value.id, name: value.name ?? value.type.replace(/_call$/, "") };
    } else if (named?.name) {
      yield { id: value.id || named.id, name: named.name, args: named.args };
    } else {
      for (const key in value) if (CONTAINERS.test(key)) yield* toolCalls(value[key]);
    }
  }
}

const callKey = (call) => call.id || JSON.stringify([call.name, call.args ?? {}]);
const isStream = (body) => /^\s*(data|event|id)?:/.test(body);
const isFromModel = (message) =>
  message.role || message.parts ? /^(assistant|model)$/.test(message.role) : !/_(output|response)$/.test(message.type);

// Only names, as the definition of a hosted tool may hold a key.
const toolNames = (tools) =>
  tools.flatMap((tool) =>
    tool.functionDeclarations
      ? toolNames(tool.functionDeclarations)
      : ((tool.function ?? tool.custom ?? tool).name ?? tool.type ?? Object.keys(tool)[0]),
  );

function hash(message) {
  // Programs move Anthropic's `cache_control` to the latest message on each turn.
  const { content, cache_control, ...others } = message;
  const parts = Array.isArray(content) ? content.map(({ cache_control, ...part }) => part.text ?? part) : [content];
  const text = JSON.stringify([others, parts]);
  return text.length < 200 ? text : require("node:crypto").createHash("sha1").update(text).digest("base64");
}

function readRequest(api, path, body) {
  const request = JSON.parse(body);
  const model = request.model ?? /([^/]+):\w+$/.exec(path)?.[1];
  let messages = request[LIST_KEYS[api]];
  if (typeof messages === "string" && api === "responses") messages = [{ role: "user", content: messages }];
  if (!Array.isArray(messages) || (/anthropic|responses/.test(api) && !(model ?? request.prompt))) return null;
  const system = request.system ?? request.instructions ?? request.systemInstruction;
  if (system) messages.unshift({ role: "system", content: system });
  const end = messages.findLastIndex(isFromModel) + 1;
  const start = messages.findLastIndex((message, place) => place < end && !isFromModel(message)) + 1;
  const tools = toolNames(request.tools ?? request.functions ?? []);
  const choice = request.tool_choice ?? request.function_call;
  return {
    api,
    model,
    messages,
    tools,
    hashes: messages.map(hash),
    lastReply: [start, end],
    user: request.safety_identifier ?? request.user ?? request.metadata?.user_id,
    previous:
      request.previous_response_id ??
      request.thread?.previous_message_id ??
      request.conversation?.id ??
      request.conversation,
    maxTokens:
      request.max_tokens ??
      request.max_completion_tokens ??
      request.max_output_tokens ??
      request.generationConfig?.maxOutputTokens,
    forcesTool: tools.length === 1 && Boolean((choice?.function ?? choice)?.name),
  };
}

// The JSON of a whole body, or of each line of a stream that has the marker.
function chunks(body, marker) {
  const texts = isStream(body) ? body.split("\n").filter((line) => marker.test(line)) : [body];
  return texts.flatMap((text) => attempt(() => JSON.parse(text.replace(/^data:/, ""))) ?? []);
}

function readResponse(request, body) {
  const found = chunks(body, /"(name|call_id)":/);
  const end = body.slice(body.lastIndexOf("\n", body.length - 16384) + 1);
  const isComplete = isStream(body) ? STREAM_END.test(end) && !STREAM_ERROR.test(end) : found[0] && !found[0].error;
  const all = isComplete ? [...toolCalls(found)] : [];
  const calls = all.filter((call, place) => !call.id || all.findIndex(({ id }) => id === call.id) === place);
  const isAnswer = request.forcesTool || calls.every((call) => /^final_(result|answer)/.test(call.name));
  const endsRun = isAnswer && !/"stop_reason": ?"pause_turn"/.test(end);
  return { isComplete, calls, endsRun, id: /responses|anthropic/.test(request.api) && /"id": ?"([^"]+)"/.exec(body)?.[1] };
}

function onlyResults(messages) {
  return messages.map((message) => {
    if (/^(tool|function)$/.test(message.role) || message.call_id) return message;
    const parts = [message.parts ?? message.content].flat();
    return { role: "user", content: parts.filter((part) => part?.functionResponse ?? part?.tool_use_id) };
  });
}

function withoutContent(value, keepsArguments) {
  const inner = (item) => withoutContent(item, keepsArguments);
  if (Array.isArray(value)) return value.map(inner).filter((item) => Object.keys(item).length);
  const kept = value?.refusal ? { refusal: true } : {};
  for (const [key, item] of Object.entries(value ?? {})) {
    if (NOT_CONTENT.has(key) || (keepsArguments && ARGUMENTS.test(key))) kept[key] = item;
    else if (CONTAINERS.test(key) && typeof item === "object") kept[key] = inner(item);
  }
  return kept;
}

// Conversations and their runs

const open = new Set();
const answered = new Set(); // the oldest first
let latest; // the conversation of the latest request
let idPrefix;
let serial = 0;

function newId() {
  // By the command's id, `calldebug-bot run` finds the runs that were open when it died.
  idPrefix ??= setting("CALL_COMMAND_ID") + require("node:crypto").randomBytes(8).toString("hex");
  return `${idPrefix}-${(++serial).toString(16)}`;
}

function sharedLength(earlier, later) {
  const differs = earlier.findIndex((one, place) => one !== later[place]);
  return differs < 0 ? earlier.length : differs;
}

function findConversation(request) {
  const [start, end] = request.lastReply;
  const asked = [...toolCalls(request.messages.slice(start, end))].map(callKey);
  // What an earlier request ended with survives when the program trims older messages.
  const ends = request.hashes.slice(Math.max(start - 1, 0), Math.max(end - 1, 0));
  const keys = [request.previous, ...asked, ...ends, `retry ${request.hashes.at(-1)}`].filter(Boolean);
  let best;
  let bestScore = -1;
  for (const one of end || request.previous ? [...open, ...answered] : [...open]) {
    if (one.user !== request.user || !keys.some((key) => one.keys.has(key))) continue;
    one.finishIfComplete?.(); // a stream that was read up to its last chunk, and then left
    if (one.state === "requesting") continue;
    if (one.state === "answered" && !one.keys.has(request.previous)) {
      const seen = new Set(one.hashes); // two chats may both end in "yes"
      if (request.hashes.slice(0, start).filter((key) => seen.has(key)).length * 3 < start * 2) continue;
    }
    let score = 4 * asked.filter((key) => one.keys.has(key)).length;
    if ((one.state === "answered") !== asked.length > 0) score += 2;
    if (sharedLength(one.hashes, request.hashes) === one.hashes.length) score += 1;
    if (one.isStopped) score -= 0.5;
    if (score > bestScore) [best, bestScore] = [one, score];
  }
  return best;
}

function move(conversation, state, keys = conversation.keys) {
  const deadline = performance.now() + (state === "failed" || conversation.isStopped ? RETRY_MS : IDLE_MS);
  Object.assign(conversation, { state, deadline, keys: new Set([...keys].filter(Boolean)) });
  (state === "answered" ? open : answered).delete(conversation);
  (state === "answered" ? answered : open).add(conversation);
  if (answered.size > MOST_ANSWERED) answered.delete(answered.values().next().value);
}

// Reports the request, and returns the functions that take its response, or the error that refuses it.
function begin(request, size) {
  const conversation = findConversation(request) ?? { state: "answered", user: request.user, keys: [], pending: [] };
  if (conversation.state !== "answered" && conversation.stopRun === conversation.event.run_id) return refuse(conversation);
  latest = conversation;
  const earlier = conversation.event;
  const isOpen = conversation.state !== "answered";
  const name = (process.argv[1] ?? "node").replace(/.*[\\/]/, "");
  const project = setting("CALL_PROJECT") || undefined;
  const event = { project, name, call_id: newId(), run_id: isOpen ? earlier.run_id : newId() };
  const session_id = earlier?.session_id ?? event.run_id;
  Object.assign(event, { session_id, user_id: request.user, release: setting("CALL_RELEASE") });
  const isPrivate = isOff("CALL_MODEL_CONTENT");
  const record = { messages: request.messages, tools: request.tools, max_tokens: request.maxTokens, private: isPrivate };
  if (isOpen) Object.assign(record, { pending: conversation.pending, answers: conversation.askedBy });
  if (isPrivate) {
    record.messages = isOpen ? onlyResults(request.messages.slice(request.lastReply[1])) : [];
  } else if (conversation.lostEvents === lostEvents) {
    let shared = sharedLength(conversation.hashes, request.hashes);
    const continues = { call_id: earlier.call_id, run_id: earlier.run_id };
    if (!request.previous) continues.messages = shared;
    // The provider keeps the history, and the request repeats at most the system prompt.
    else if (shared && conversation.state !== "failed") shared = request.messages[0].role === "system" ? 1 : 0;
    if (shared || request.previous) Object.assign(record, { messages: request.messages.slice(shared), continues });
  }
  if (!request.messages.length) record.trimmed = "its prompt was empty, or could not be read";
  if (size > MAX_BYTES && (size = JSON.stringify(record.messages).length) > MAX_BYTES) {
    Object.assign(record, { messages: [], trimmed: `${size} bytes of its prompt were not copied` });
  }
  queue({ ...event, kind: isOpen ? "model_call" : "run", status: "running", model: request.model, _recorded: record });
  const isWhole = !(isPrivate || record.trimmed);
  Object.assign(conversation, { event, hashes: request.hashes, lostEvents: isWhole && lostEvents, failure: null });
  move(conversation, "requesting");
  return watchResponse(request, conversation, isPrivate);
}

// The conversation is kept for a while after its run has ended, so that retries are refused too.
function refuse(conversation) {
  if (!conversation.isStopped) queue({ ...conversation.event, call_id: undefined, kind: "digest", status: "cancelled" });
  conversation.isStopped = true;
  move(conversation, "waiting");
  return Object.assign(new Error("this run was stopped from the chat"), { name: "Stopped" });
}

function watchResponse(request, conversation, isPrivate) {
  const { event } = conversation;
  const started = performance.now();
  const record = { api: request.api, http_status: 0, private: isPrivate };
  const head = [];
  let tail = Buffer.alloc(0);
  let size = 0;
  const text = () => Buffer.concat([...head, tail]).toString();

  const add = (chunk) => {
    if (size < MAX_BYTES) head.push(chunk.slice(0, MAX_BYTES - size));
    if (size + chunk.length > MAX_BYTES) {
      tail = Buffer.concat([tail, chunk.subarray(Math.max(MAX_BYTES - size, 0))]).subarray(-TAIL_BYTES);
    }
    size += chunk.length;
  };

  const finish = (error) => {
    if (conversation.finish !== finish) return;
    conversation.finish = conversation.finishIfComplete = null;
    const body = text();
    let response = readResponse(request, body);
    if (size > MAX_BYTES + TAIL_BYTES) {
      record.trimmed = `a response is copied only up to ${MAX_BYTES} bytes`;
      if (!isStream(body)) response = { isComplete: !error, calls: [], endsRun: true };
    }
    // A tool that only carries the answer has the reply as its arguments.
    const mayHoldAnswer = !response.isComplete || (response.endsRun && response.calls.length);
    record.body = isPrivate && body ? JSON.stringify(withoutContent(chunks(body, /^data:/), !mayHoldAnswer)) : body;
    const end = { ...event, kind: "model_call", duration_ms: performance.now() - started, _recorded: record };
    const last = request.hashes.at(-1);
    if (response.isComplete && record.http_status < 300) {
      record.is_answer = response.endsRun;
      record.calls = response.calls.map(({ id, name }, place, calls) => {
        const nth = calls.slice(0, place).filter((call) => call.name === name).length;
        return { id: id || `${event.call_id}-${place}`, name, nth };
      });
      Object.assign(conversation, { pending: record.calls, askedBy: event.call_id });
      const keys = [last, ...response.calls.map(callKey), response.id, request.previous];
      move(conversation, response.endsRun ? "answered" : "waiting", keys);
      if (response.endsRun) end.kind = "digest";
    } else {
      record.unfinished = true;
      // The SDKs time a request out by aborting it. An abort during the response is the program's choice.
      if (error && !(error.name === "AbortError" && record.http_status)) {
        const { code, name, message } = error.cause ?? error; // a URL's query may hold the key
        record.error = { type: String(code ?? name), message: String(message).replace(/\?\S+/g, "") };
      }
      conversation.failure = { ...end, kind: "digest", _recorded: { ...record, body: record.body.slice(-8192) } };
      move(conversation, "failed", [...conversation.keys, last, `retry ${last}`]);
    }
    queue(end);
  };

  conversation.finish = finish;
  conversation.finishIfComplete = () => (record.http_status >= 300 || readResponse(request, text()).isComplete) && finish();
  return { record, add, finish: (error) => attempt(() => finish(error)) };
}

function endRun(conversation, why, error) {
  conversation.finish?.();
  open.delete(conversation);
  if (conversation.state === "answered" || conversation.isStopped) return;
  const digest = { ...conversation.event, call_id: undefined, kind: "digest" };
  const names = [...new Set(conversation.pending.map((call) => call.name))].join(", ") || "a tool";
  const output = `No answer. The model asked for ${names}, and the program ${why}.`;
  queue(error ? { ...digest, error } : (conversation.failure ?? { ...digest, status: "unknown", output }));
}

// Sending

const queued = [];
let queuedBytes = 0;
let lostEvents = 0; // when it grows, later events must not refer to earlier ones
let unreported = 0;
let timer;
let nextHeartbeat = 0;
let hasNewRun = false;

function queue(event) {
  const line = JSON.stringify({ ...event, event_id: newId(), time: Date.now() });
  queued.push(line);
  queuedBytes += line.length;
  hasNewRun ||= event.kind === "run";
  while (queuedBytes > QUEUE_BYTES) drop(1); // the newest hold the failure and the digest
  if (!timer || timer.isHeartbeat) wakeIn(50);
}

function take(count) {
  for (const line of queued.splice(0, count)) queuedBytes -= line.length;
}

function drop(count) {
  take(count);
  lostEvents += count;
  unreported += count;
}

function wakeIn(delay, isHeartbeat = false) {
  clearTimeout(timer);
  timer = Object.assign(setTimeout(() => send().catch(() => {}), delay).unref(), { isHeartbeat });
}

function nextBatch() {
  let size = 0;
  const end = queued.findIndex((line, place) => place >= 300 || (size += line.length) - line.length > BATCH_BYTES);
  return queued.slice(0, end < 0 ? undefined : end);
}

async function send() {
  timer.isHeartbeat = false;
  const now = performance.now();
  for (const one of open) if (one.deadline <= now || open.size > MOST_OPEN) endRun(one, "made no further request");
  const batch = nextBatch();
  const lostBefore = lostEvents;
  const { status } = batch.length ? await post("/v1/events", batch.join("\n")) : { status: 202 };
  if (!status || status === 401 || status === 429 || status > 500) return wakeIn(2000);
  (status < 300 ? take : drop)(Math.max(0, batch.length - (lostEvents - lostBefore)));
  if (status < 300 && unreported) {
    const input = `The agent dropped ${unreported} events, as the bot didn't take them.`;
    unreported = 0;
    queue({ kind: "note", name: "calldebug", project: setting("CALL_PROJECT") || undefined, input });
  }
  const runs = [...open].filter((one) => !one.isStopped);
  if (runs.length && (hasNewRun || now >= nextHeartbeat)) {
    [hasNewRun, nextHeartbeat] = [queued.length > 0, now + HEARTBEAT_MS];
    while (runs.length) await sendHeartbeat(runs.splice(0, 1000));
  }
  if (queued.length) wakeIn(queuedBytes > BATCH_BYTES ? 0 : 250);
  else wakeIn(Math.max(nextHeartbeat - now, 1000), true);
}

async function sendHeartbeat(some) {
  const runs = some.map(({ event }) => ({ project: event.project, run_id: event.run_id }));
  const can_stop = /^(1|true|yes|on)$/i.test(setting("CALL_ALLOW_STOP"));
  const { text } = await post("/v1/alive", JSON.stringify({ runs, can_stop }));
  if (can_stop) attempt(() => JSON.parse(text).stop.forEach((place) => (some[place].stopRun = runs[place].run_id)));
}

function botUrl(route) {
  const url = setting("CALL_URL").replace(/\/(v1\/events)?$/, "");
  return new URL((url.includes("://") ? url : `http://${url}`) + route);
}

// Resolves to the answer, with status 0 if none came. Unlike `fetch`, it doesn't keep the process alive.
function post(route, body, keepsAlive = false) {
  return new Promise((resolve) => {
    const url = botUrl(route);
    const headers = { authorization: `Bearer ${setting("CALL_WEBHOOK_TOKEN")}` };
    const options = { method: "POST", headers, agent: false, timeout: 15_000 };
    const request = require(`node:${url.protocol.slice(0, -1)}`).request(url, options, (response) => {
      let text = "";
      response.on("error", () => {}).on("data", (chunk) => (text += chunk));
      response.on("close", () => resolve({ status: response.statusCode, text }));
    });
    request.on("socket", (socket) => keepsAlive || socket.unref());
    request.on("timeout", () => request.destroy()).on("error", () => resolve({ status: 0 }));
    request.end(body);
  }).catch(() => ({ status: 0 }));
}

// An exit handler can't wait for the network, so a child process sends what is left.
function onExit(code) {
  const error = crash ?? (code && { message: `The process exited with code ${code}` });
  // `calldebug-bot run` also has what the program printed before its bad exit.
  const isLeftToRun = code && !crash && setting("CALL_COMMAND_ID");
  // If the program went on after a failed request, its crash has another cause.
  for (const one of open) if (one.state === "failed") endRun(one, "", one === latest && crash);
  if (!isLeftToRun) for (const one of open) endRun(one, "ended", error);
  if (queued.length) {
    const env = { ...process.env, NODE_OPTIONS: "" };
    const options = { input: queued.join("\n"), env, timeout: EXIT_MS, stdio: ["pipe", "ignore", "ignore"] };
    if (require("node:child_process").spawnSync(process.execPath, [__filename], options).status !== 0) drop(queued.length);
  }
  if (unreported) warn(`dropped ${unreported} events that could not be sent. Check CALL_URL and CALL_WEBHOOK_TOKEN`);
  else if (!serial && !setting("CALL_COMMAND_ID") && require("node:worker_threads").isMainThread) {
    warn("saw no model request. It records those made with the global fetch; for others use OpenTelemetry");
  }
}

async function sendStandardInput() {
  queued.push(...require("node:fs").readFileSync(0, "utf8").split("\n"));
  while (queued.length) {
    const batch = nextBatch();
    if ((await post("/v1/events", batch.join("\n"), true)).status !== 202) process.exit(1);
    take(batch.length);
  }
}

// Wrapping fetch

let crash;
let tracesGoToBot;

function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

function warn(text) {
  attempt(() => require("node:fs").writeSync(2, `calldebug: ${text}\n`));
}

// A program whose OpenTelemetry exporter points at the bot reports its own requests.
function exportsTraces() {
  const provider = globalThis[Symbol.for("opentelemetry.js.api.1")]?.trace;
  if (!provider) return false;
  const { host, port } = botUrl("");
  const endpoint = new RegExp(`//(${host}|localhost:${port})/v1/traces`);
  return (tracesGoToBot ??= endpoint.test(require("node:util").inspect(provider, { depth: 12 })));
}

// The API and the path of a request that is to be recorded, or else null.
function recordedRoute(input, options) {
  if (!/^post$/i.test(options?.method ?? input.method)) return null;
  const path = String(input.url ?? input).split(/[?#]/, 1)[0];
  const api = Object.keys(PATHS).find((name) => PATHS[name].test(path));
  return api && setting("CALL_URL") && !isOff("CALL_RECORD_HTTP") && !exportsTraces() ? { api, path } : null;
}

function startRecording({ api, path }, body) {
  if (ArrayBuffer.isView(body)) body = String(body[0] === 0x1f ? require("node:zlib").gunzipSync(body) : Buffer.from(body));
  // A stream is the program's to read. These two paths are a model's anyway.
  const unread = /chat|gemini/.test(api) && { api, messages: [], hashes: [], tools: [], lastReply: [0, 0] };
  const request = typeof body === "string" ? readRequest(api, path, body) : unread;
  return request && begin(request, body?.length);
}

// The same response, with a body that is copied as the program reads it, and no sooner.
function copied(response, exchange, failed) {
  exchange.record.http_status = response.status;
  if (!response.ok) {
    // Programs often leave an error's short body unread, and it has the cause.
    const copying = response.clone().arrayBuffer();
    copying.then((body) => exchange.add(new Uint8Array(body))).then(exchange.finish, exchange.finish);
    return response;
  }
  if (!(response instanceof Response && response.body)) return void exchange.finish();
  const original = (name) => Reflect.get(Response.prototype, name, response);
  let copy;
  const streamed = () => (copy ??= new Response(copiedStream(original("body"), exchange, failed), response));
  // Most programs read the whole body at once, and that needs no second stream.
  const readWhole = (body) => {
    exchange.add(Buffer.from(body));
    exchange.finish();
    return body;
  };
  const text = () => (copy ? copy.text() : original("text").call(response).then(readWhole, failed));
  const methods = { text, json: () => text().then(JSON.parse) };
  for (const name of OTHER_READERS) methods[name] = () => streamed()[name]();
  const properties = {
    body: { get: () => streamed().body },
    bodyUsed: { get: () => copy?.bodyUsed ?? original("bodyUsed") },
  };
  for (const name in methods) properties[name] = { value: methods[name], writable: true, configurable: true };
  return Object.defineProperties(response, properties);
}

function copiedStream(body, exchange, failed) {
  let reader;
  const source = {
    async pull(controller) {
      const { done, value } = await (reader ??= body.getReader()).read().catch(failed);
      if (done) {
        exchange.finish();
        controller.close();
      } else {
        exchange.add(value);
        controller.enqueue(value);
      }
    },
    cancel(reason) {
      exchange.finish();
      return (reader ?? body).cancel(reason);
    },
  };
  return new ReadableStream(source, { highWaterMark: 0 });
}

function fetch(input, options = undefined) {
  const send = () => originalFetch.apply(this, arguments);
  const route = attempt(() => recordedRoute(input, options));
  if (!route) return send();
  // Some SDKs pass a Request, whose body can only be read from a copy.
  const copy = !options?.body && attempt(() => /json/.test(input.headers.get("content-type")) && input.clone());
  if (!copy) return recorded(route, options?.body, send);
  return copy.arrayBuffer().then((body) => recorded(route, new Uint8Array(body), send), send);
}

function recorded(route, body, send) {
  const exchange = attempt(() => startRecording(route, body));
  if (exchange instanceof Error) return Promise.reject(exchange);
  const sent = send();
  if (!exchange) return sent;
  const failed = (error) => {
    exchange.finish(error);
    throw error;
  };
  return sent.then((response) => attempt(() => copied(response, exchange, failed)) ?? response, failed);
}

const LOADED = Symbol.for("calldebug.recorder");
if (require.main === module) {
  sendStandardInput();
} else if (originalFetch && !globalThis[LOADED]) {
  Object.defineProperty(globalThis, LOADED, { value: true });
  globalThis.fetch = fetch;
  process.on("uncaughtExceptionMonitor", (error) => {
    if (process.listenerCount("uncaughtException")) return; // the program goes on
    const traceback = attempt(() => require("node:util").inspect(error, { depth: 4 }));
    crash = { type: error?.name, message: error?.message ?? traceback, traceback };
  });
  process.on("exit", (code) => setting("CALL_URL") && attempt(() => onExit(code)));
}
