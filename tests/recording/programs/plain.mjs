// The start of a test's program: a loop over Chat Completions, with nothing but fetch.
const TOOLS = ["stock", "reserve"].map((name) => ({ type: "function", function: { name } }));
const SYSTEM = { role: "system", content: "You run a tea shop." };
const user = (content) => ({ role: "user", content });

const post = (messages, options) =>
  fetch(`${process.env.MODEL_URL}/v1/chat/completions`, {
    method: "POST",
    body: JSON.stringify({ model: "gpt-4o", messages, tools: TOOLS, ...options }),
  });

async function request(messages, options) {
  const response = await post(messages, options);
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.json();
}

async function ask(question, { history = [SYSTEM], use = () => "14 left", edit = (all) => all } = {}) {
  history.push(user(question));
  for (;;) {
    const reply = (await request(edit(history))).choices[0].message;
    history.push(reply);
    if (!reply.tool_calls) return reply.content;
    for (const call of reply.tool_calls) {
      history.push({ role: "tool", tool_call_id: call.id, content: await use(call.function.name) });
    }
  }
}
