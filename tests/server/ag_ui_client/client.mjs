// The protocol's reference client, driven by a test: one run for each line of JSON on stdin.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const agent = new HttpAgent({ url: "", threadId: "a" });

for await (const line of createInterface({ input: process.stdin })) {
  const { url, add = [], ...parameters } = JSON.parse(line);
  const events = [];
  let error = null;
  agent.url = url;
  agent.addMessages(add);
  try {
    await agent.runAgent(parameters, { onEvent: ({ event }) => void events.push(event) });
  } catch (thrown) {
    error = String(thrown);
  }
  const { messages, pendingInterrupts: interrupts } = agent;
  process.stdout.write(`${JSON.stringify({ events, messages, interrupts, error })}\n`);
}
