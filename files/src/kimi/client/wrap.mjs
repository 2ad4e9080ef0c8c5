// Loaded into Kimi with `node --import`. At each of its wrapped sites, the patched bundle calls
// `globalThis.reachWrap` with a name and its own function or class, and uses what comes back.

import { settings } from "../client.mjs";
import * as agent from "./agent.mjs";
import * as conversations from "./conversations.mjs";
import "./local.mjs";
import * as skills from "./skills.mjs";
import * as tui from "./tui.mjs";
import * as web from "./web.mjs";

/**
 * For a command line in which Kimi has found that subcommand, and reach has not.
 * @type {(subcommand: string) => () => () => never}
 */
const unexpected = (subcommand) => () => () => {
  throw new Error(`reach has not prepared this server; put \`${subcommand}\` directly after \`kimi\``);
};

/** @type {import("../client.mjs").Wrappers} */
const wrappers = {
  command: (original) => settings.command ?? original,
  ...conversations.wrappers,
  ...tui.always,
  ...(settings.workDir && { ...agent.withAnyTarget, ...tui.withAnyTarget }),
  ...(settings.workDir && settings.socket && { ...agent.withTheSeam, ...tui.withTheSeam, ...skills.wrappers }),
  ...(settings.workDir && settings.front !== "acp" && { runAcpServer: unexpected("acp") }),
  ...(settings.workDir && (settings.front === "web" ? web.wrappers : { registerApiV1Routes: unexpected("web") })),
};

/** @type {(name: string, original: unknown, id?: unknown) => unknown} */
const reachWrap = (name, original, id) => wrappers[name]?.(original, id) ?? original;
Object.assign(globalThis, { reachWrap });
