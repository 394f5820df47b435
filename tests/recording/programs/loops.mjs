// Agents as people write them, with no word of calldebug. Usage: loops.mjs SDK QUESTION...
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, jsonSchema, stepCountIs, streamText } from "ai";
import OpenAI from "openai";

const settings = { baseURL: `${process.env.MODEL_URL}/v1`, apiKey: "key-for-the-model-0123456789" };
const system = "You run a tea shop.";
const schema = { type: "object", properties: { sku: { type: "string" } } };
const names = ["stock", "reserve"];
const use = (name) => (name === "stock" ? JSON.stringify({ left: 14 }) : "Error: the warehouse is closed");

async function chat(question) {
  const api = new OpenAI(settings).chat.completions;
  const tools = names.map((name) => ({ type: "function", function: { name, parameters: schema } }));
  const messages = [{ role: "system", content: system }, { role: "user", content: question }];
  for (;;) {
    const options = { model: "gpt-4o", messages, tools };
    const reply = question.includes("stream")
      ? await api.stream({ ...options, stream_options: { include_usage: true } }).finalMessage()
      : (await api.create(options)).choices[0].message;
    if (!reply.tool_calls?.length) return reply.content;
    messages.push(reply);
    for (const { id, function: { name } } of reply.tool_calls) {
      messages.push({ role: "tool", tool_call_id: id, content: use(name) });
    }
  }
}

const vercel = (model) => async (question) => {
  const tool = (name) => [name, { inputSchema: jsonSchema(schema), execute: async () => use(name) }];
  const tools = Object.fromEntries(names.map(tool));
  const options = { model, system, prompt: question, tools, stopWhen: stepCountIs(500), onError() {} };
  return (await (question.includes("stream") ? streamText : generateText)(options)).text;
};

const agents = {
  chat,
  responses: vercel(createOpenAI(settings)("gpt-4o")),
  anthropic: vercel(createAnthropic(settings)("claude-sonnet-4-5")),
  gemini: vercel(createGoogleGenerativeAI(settings)("gemini-2.5-flash")),
};

const [sdk, ...questions] = process.argv.slice(2);
const ask = (question) =>
  agents[sdk](question).catch((error) => {
    if (question.includes("crash")) throw error;
    return error.name;
  });
if (process.env.AT_ONCE) console.log((await Promise.all(questions.map(ask))).join("\n"));
else for (const question of questions) console.log(await ask(question));
