import { createOpenAI } from "@ai-sdk/openai";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import * as ai from "ai";
import { z } from "zod";

const provider = new NodeTracerProvider({
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();
// From version 7, the spans come from a package of their own.
ai.registerTelemetry?.(new (await import("@ai-sdk/otel")).OpenTelemetry());

const tool = (execute) => ai.tool({ inputSchema: z.object({ sku: z.string() }), execute });

async function ask(name, tools, prompt) {
  const { text } = await ai.generateText({
    model: createOpenAI().chat("gpt-4o-mini"),
    system: "You run a tea shop.",
    prompt,
    tools,
    stopWhen: ai.stepCountIs(3),
    experimental_telemetry: { isEnabled: true, functionId: name },
  });
  return text;
}

const tools = {
  stock: tool(async () => "14 units"),
  reserve: tool(async () => {
    throw new Error("warehouse is closed");
  }),
  clerk: tool(({ sku }) => ask("clerk", { price: tool(async () => "6.50 EUR") }, sku)),
};
await ask("shop", tools, "Reserve TEA-1");
await ask("shop", tools, "Now overflow").catch(() => {});
await provider.shutdown();
