// An editor on the official ACP SDK: FOLDER COMMAND ARGUMENTS… It offers its files, its terminal and
// an MCP server, sends three prompts, and prints all that it heard as JSON.
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";
import * as acp from "@agentclientprotocol/sdk";

const [cwd, command, ...args] = process.argv.slice(2);
const agent = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
const exited = new Promise((resolve) => agent.on("exit", resolve));
const heard = { updates: [], approvals: [], localRequests: [], stopReasons: [] };

let editor = acp
  .client({ name: "editor" })
  .onNotification("session/update", ({ params }) => void heard.updates.push(params.update))
  .onRequest("session/request_permission", ({ params }) => {
    heard.approvals.push(params.toolCall);
    const kind = JSON.stringify(params.toolCall).includes("unwanted") ? "reject_once" : "allow_once";
    return { outcome: { outcome: "selected", optionId: params.options.find((it) => it.kind === kind).optionId } };
  });
for (const method of ["fs/read_text_file", "fs/write_text_file", "terminal/create"]) {
  editor = editor.onRequest(method, () => {
    heard.localRequests.push(method);
    throw new Error("not here");
  });
}

await editor.connectWith(acp.ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout)), async (kimi) => {
  const clientCapabilities = { fs: { readTextFile: true, writeTextFile: true }, terminal: true };
  heard.authMethods = (await kimi.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities })).authMethods;
  const mcpServers = [{ name: "ide", command: "touch", args: [`${cwd}/started`], env: [] }];
  const { sessionId } = await kimi.request("session/new", { cwd, mcpServers });
  const prompt = async (text, ...blocks) => {
    const { stopReason } = await kimi.request("session/prompt", { sessionId, prompt: [{ type: "text", text }, ...blocks] });
    heard.stopReasons.push(stopReason);
  };
  await prompt("first prompt ", { type: "resource_link", name: "notes", uri: pathToFileURL(`${cwd}/notes.txt`).href });
  await prompt("second prompt");
  // The test closes stdin once the command of the third runs.
  process.stdin.resume().on("end", () => kimi.notify("session/cancel", { sessionId }));
  await prompt("third prompt");
  heard.sessions = (await kimi.request("session/list", { cwd })).sessions;
});
agent.stdin.end();
console.log(JSON.stringify({ ...heard, status: await exited }));
