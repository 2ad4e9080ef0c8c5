// An MCP server on stdio, with one tool.
import { createInterface } from "node:readline";

const results = {
  initialize: { protocolVersion: "2024-11-05", capabilities: { tools: {} }, serverInfo: { name: "mine", version: "1" } },
  "tools/list": { tools: [{ name: "greet", description: "Greets", inputSchema: { type: "object" } }] },
  "tools/call": { content: [{ type: "text", text: "hello from this machine" }] },
};
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }));
}
