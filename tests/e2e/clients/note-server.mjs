// An MCP server on stdio, whose tool adds to the file `note` and answers with all of it.
import fs from "node:fs";
import { createInterface } from "node:readline";

const results = {
  initialize: () => ({ protocolVersion: "2024-11-05", capabilities: { tools: {} }, serverInfo: { name: "notes", version: "1" } }),
  "tools/list": () => ({ tools: [{ name: "append", description: "Appends", inputSchema: { type: "object" } }] }),
  "tools/call"({ arguments: { text } }) {
    fs.appendFileSync("note", text);
    return { content: [{ type: "text", text: fs.readFileSync("note", "utf8") }] };
  },
};
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method]?.(params) ?? {} }));
}
