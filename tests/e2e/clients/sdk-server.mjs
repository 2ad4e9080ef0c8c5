// An MCP server from the official SDK, with a tool that says where it runs and what it was given.
// With the argument `http` it prints its URL, and serves on loopback until its stdin ends.
import fs from "node:fs";
import http from "node:http";
import os from "node:os";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

function serve(transport, answer) {
  const server = new McpServer({ name: "whereabouts", version: "1" });
  server.registerTool("whereabouts", { description: "Says where" }, () => ({ content: [{ type: "text", text: answer() }] }));
  return server.connect(transport);
}

if (process.argv[2] === "http") {
  const seen = new Set();
  const listener = http.createServer(async (request, response) => {
    seen.add(`${request.url} ${request.headers.authorization ?? "without a token"}`);
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await serve(transport, () => `asked for ${[...seen]}.`);
    await transport.handleRequest(request, response);
  });
  listener.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${listener.address().port}`));
  process.stdin.resume().on("end", () => process.exit());
} else {
  fs.writeFileSync("started", "");
  const given = Object.entries(process.env).filter(([name]) => /^(OWN|KIMI|REACH)/.test(name));
  await serve(new StdioServerTransport(), () => `${os.hostname()} ${process.cwd()} ${given.map((pair) => pair.join("="))}.`);
}
