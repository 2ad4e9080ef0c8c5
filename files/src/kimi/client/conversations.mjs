// Tells reach which conversation a command or a write belongs to, since one Kimi may hold several.

import { AsyncLocalStorage } from "node:async_hooks";
import childProcess from "node:child_process";

/** @typedef {{ scope(): string }} AgentScope Kimi's name for an agent, which starts with its session's. */

/** @type {AsyncLocalStorage<string>} */
export const conversations = new AsyncLocalStorage();

/** @type {(agent: AgentScope | undefined) => string} */
const conversationOf = (agent) => agent?.scope?.().replace(/\/agents\/.*/, "") ?? "";
Object.assign(globalThis, { reachConversationOf: conversationOf });

const child = /** @type {any} */ (childProcess.ChildProcess.prototype);
const { spawn } = child;
child.spawn = function (/** @type {{ file: string, envPairs: string[] }} */ options) {
  const conversation = options.file === process.env.KIMI_SHELL_PATH && conversations.getStore();
  if (conversation) options.envPairs.push(`REACH_CONVERSATION=${conversation}`);
  return spawn.call(this, options);
};

/** @type {import("../client.mjs").Wrappers} */
export const wrappers = {
  IAgentToolExecutorService({ prototype }) {
    const { runSingleExecution } = prototype;
    prototype.runSingleExecution = function (/** @type {unknown[]} */ ...args) {
      return conversations.run(conversationOf(this.scopeContext), () => runSingleExecution.apply(this, args));
    };
  },
};
