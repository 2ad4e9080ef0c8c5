// Loaded into Kimi with `node --import`. The patched bundle calls `globalThis.reachSeam`, which
// forwards its file and process services to reach. Every decision about a path is made there.

import { AsyncLocalStorage } from "node:async_hooks";
import childProcess from "node:child_process";
import { EventEmitter } from "node:events";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import path from "node:path";
import { PassThrough } from "node:stream";
import { conversations } from "./client/conversations.mjs";

/**
 * @typedef {object} Settings
 * @property {string} [command] How the user starts this Kimi again. Without a target, only
 *   `socket` and `deniedTools` come with it.
 * @property {string | null} socket Null for a Kimi that works in the stand-in.
 * @property {string} workDir
 * @property {string} host The target's name.
 * @property {string} place That name and the workspace, fit for a terminal.
 * @property {string} briefing
 * @property {string[]} judgedTools
 * @property {string[]} judgedExperiments
 * @property {string[]} deniedTools
 * @property {string} skillCopies The target's folder for copies of the user's skills.
 * @property {boolean} marksUsersPrograms Whether the bundle has the sites that tell those from Kimi's.
 * @property {"terminal" | "acp" | "web"} front How reach expects the user to talk to this Kimi.
 * @property {string} launchDir Where the user started reach.
 * @property {string} standIn An empty local folder.
 * @property {Record<string, string>} environment Kimi's facts about its host.
 *
 * @typedef {object} ToolCall
 * @property {string} name
 * @property {string} subject
 * @property {Map<string, string>} digests
 * @property {Map<string, number>} times When each file that its search found was changed.
 * @property {boolean} done
 *
 * @typedef {{ value?: any, local?: true, error?: { code: string, message: string }, body: Buffer }} Reply
 * @typedef {{ encoding?: BufferEncoding, errors?: string }} Decoding
 * @typedef {new (...args: any[]) => any} Service One of Kimi's classes.
 * @typedef {Record<string, (original: any, id?: unknown) => unknown>} Wrappers Each returns a replacement, or changes the original.
 */

/** @type {Settings} */
export const settings = JSON.parse(process.env.REACH_SEAM ?? "null");
/** @type {AsyncLocalStorage<ToolCall>} */
const toolCalls = new AsyncLocalStorage();
/**
 * The `lstat` of each entry that a request of the browser has listed.
 * @type {AsyncLocalStorage<{ entries?: Map<string, object> }>}
 */
const views = new AsyncLocalStorage();
/**
 * Set while Kimi runs a hook or an add-on of the user's.
 * @type {AsyncLocalStorage<boolean>}
 */
export const usersOwn = new AsyncLocalStorage();
/** Marks the environment of an MCP server. */
export const USERS_OWN = Symbol();
const FIRST_CHUNK = 1 << 20;
const LATER_CHUNKS = 8 << 20;
let turn = 0;

/** @returns {ToolCall | undefined} */
export function currentCall() {
  const call = toolCalls.getStore();
  return call?.done ? undefined : call;
}

/**
 * @param {object} request
 * @param {Uint8Array} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Reply>}
 */
export async function ask(request, body = Buffer.alloc(0), signal) {
  const call = currentCall();
  const tool = call && { name: call.name, subject: call.subject };
  try {
    const socket = net.connect({ path: String(settings.socket), signal });
    socket.write(`${JSON.stringify({ ...request, tool, turn, conversation: conversations.getStore(), length: body.length })}\n`);
    if (body.length > 0) socket.write(body);
    const bytes = Buffer.concat(await socket.toArray());
    const end = bytes.indexOf("\n");
    const header = JSON.parse(bytes.toString("utf8", 0, end));
    if (header.length !== bytes.length - end - 1) throw new Error("the reply was cut short");
    return { ...header, body: bytes.subarray(end + 1) };
  } catch (error) {
    return { error: { code: "EIO", message: `reach did not answer (${error})` }, body: Buffer.alloc(0) };
  }
}

/** @type {(request: { path: string, [field: string]: unknown }, body?: Uint8Array) => Promise<Reply>} */
export async function askOrThrow(request, body) {
  const reply = await ask(request, body);
  if (!reply.error) return reply;
  const { code, message } = reply.error;
  throw Object.assign(new Error(`${code}: ${request.path} ${message}`.trimEnd()), { code });
}

/**
 * Starts `work` with nothing known of the target. Returns what ends its view.
 * @type {(work: () => void) => () => void}
 */
export function withFreshView(work) {
  turn += 1;
  /** @type {{ entries?: Map<string, object> }} */
  const view = { entries: new Map() };
  views.run(view, work);
  return () => delete view.entries;
}

/** @type {(bytes: Buffer, options: Decoding, keepBom?: boolean) => string} */
function decode(bytes, { encoding = "utf-8", errors = "strict" }, keepBom = false) {
  if (!/^utf-?(8|16le)$/.test(encoding)) return bytes.toString(encoding);
  const label = encoding.endsWith("8") ? "utf-8" : "utf-16le";
  const text = new TextDecoder(label, { fatal: errors === "strict", ignoreBOM: keepBom }).decode(bytes);
  return errors === "ignore" ? text.replaceAll("\ufffd", "") : text;
}

/** @type {(Local: Service) => Service} */
const fileSystem = (Local) =>
  class extends Local {
    /**
     * Kimi tests for its own error class, so have its own code wrap the cause.
     * @type {(file: string, cause: Error) => Promise<never>}
     */
    async #fail(file, cause) {
      const trap = {
        get encoding() {
          throw cause;
        },
      };
      const error = await super.readText(file, trap).catch((/** @type {Error} */ wrapped) => wrapped);
      error.message = cause.message || error.message.replace("read failed", file);
      throw error;
    }

    /** @type {(op: string, file: string, fields?: object, body?: Uint8Array) => Promise<Reply>} */
    async #ask(op, file, fields, body) {
      const reply = await ask({ op, path: file, ...fields }, body);
      if (!reply.error) return reply;
      const { code, message } = reply.error;
      return this.#fail(file, Object.assign(new Error(message && `${code}: ${file}: ${message}`), { code }));
    }

    /** @type {(op: string, file: string, fields?: object) => Promise<any>} */
    async #forward(op, file, fields) {
      const reply = await this.#ask(op, file, fields);
      return reply.local ? super[op](file, fields) : reply.value;
    }

    /** @type {(method: string, mode: string, file: string, data: string | Uint8Array) => Promise<any>} */
    async #write(method, mode, file, data) {
      const expect = currentCall()?.digests.get(file);
      const reply = await this.#ask("write", file, { mode, expect }, Buffer.from(data));
      return reply.local ? super[method](file, data) : mode === "create" || undefined;
    }

    /** @type {(file: string) => Promise<object>} */
    async stat(file) {
      // Grep wants only the time of each file that it has found.
      const mtimeMs = currentCall()?.times.get(file);
      return mtimeMs === undefined ? this.#forward("stat", file) : { isFile: true, isDirectory: false, mtimeMs };
    }

    /** @type {(folder: string) => Promise<object[]>} */
    async readdir(folder) {
      const entries = views.getStore()?.entries;
      if (!entries) return this.#forward("readdir", folder);
      const reply = await this.#ask("describe", folder);
      if (reply.local) return super.readdir(folder);
      return reply.value.map((/** @type {[string, object]} */ [name, stat]) => {
        entries.set(path.join(folder, name), stat);
        return { name, ...stat };
      });
    }

    lstat = async (/** @type {string} */ file) => views.getStore()?.entries?.get(file) ?? this.#forward("lstat", file);
    realpath = (/** @type {string} */ file) => this.#forward("realpath", file);
    remove = (/** @type {string} */ file) => this.#forward("remove", file);
    /** @type {(file: string, options?: { recursive?: boolean }) => Promise<void>} */
    mkdir = (file, options) => this.#forward("mkdir", file, { recursive: options?.recursive ?? false });
    /** @type {(file: string, data: string) => Promise<void>} */
    writeText = (file, data) => this.#write("writeText", "replace", file, data);
    /** @type {(file: string, data: Uint8Array) => Promise<void>} */
    writeBytes = (file, data) => this.#write("writeBytes", "replace", file, data);
    /** @type {(file: string, data: string) => Promise<void>} */
    appendText = (file, data) => this.#write("appendText", "append", file, data);
    /** @type {(file: string, data: Uint8Array) => Promise<boolean>} */
    createExclusive = (file, data) =>
      this.#write("createExclusive", "create", file, data).catch((error) =>
        error.cause?.code === "EEXIST" ? false : Promise.reject(error),
      );

    /** @type {(file: string, count?: number, offset?: number) => Promise<Uint8Array>} */
    async readBytes(file, count, offset = 0) {
      const viewed = views.getStore()?.entries !== undefined;
      const reply = await this.#ask("read", file, { offset, count, viewed });
      return reply.local ? super.readBytes(file, count, offset) : reply.body;
    }

    /** @type {(file: string, options?: Decoding) => Promise<string>} */
    async readText(file, options) {
      const reply = await this.#ask("read", file, { offset: 0 });
      if (reply.local) return super.readText(file, options);
      currentCall()?.digests.set(file, reply.value);
      try {
        return options ? decode(reply.body, options) : reply.body.toString();
      } catch (error) {
        return this.#fail(file, /** @type {Error} */ (error));
      }
    }

    /**
     * @param {string} file
     * @param {Decoding} options
     * @returns {AsyncGenerator<string>}
     */
    async *readLines(file, options = {}) {
      if (options.encoding && !options.encoding.endsWith("8")) {
        return yield* (await this.readText(file, options)).match(/[^\n]*\n|[^\n]+/g) ?? [];
      }
      let rest = Buffer.alloc(0);
      for (let offset = 0, lines = 0, isLast = false; !isLast; ) {
        const count = offset === 0 ? FIRST_CHUNK : LATER_CHUNKS;
        const reply = await this.#ask("read", file, { offset, count });
        if (reply.local) return yield* super.readLines(file, options);
        [offset, isLast, rest] = [offset + count, reply.body.length < count, Buffer.concat([rest, reply.body])];
        for (let end; (end = rest.indexOf(10) + 1 || (isLast ? rest.length : 0)); rest = rest.subarray(end)) {
          try {
            yield decode(rest.subarray(0, end), options, lines++ > 0);
          } catch (error) {
            await this.#fail(file, /** @type {Error} */ (error));
          }
        }
      }
    }
  };

/** A program on the target, in the shapes of both Kimi's process and Node's. */
export class RemoteProcess extends EventEmitter {
  stdin = new PassThrough();
  stdout = new PassThrough();
  stderr = new PassThrough();
  pid = -1;
  /** @type {number | null} */
  exitCode = null;
  #stop = new AbortController();
  #exited;

  /**
   * @param {string} program
   * @param {readonly string[]} args
   * @param {string} [cwd]
   */
  constructor(program, args, cwd = settings.workDir) {
    super();
    const times = currentCall()?.times;
    const viewed = views.getStore()?.entries !== undefined;
    this.#exited = ask({ op: "spawn", path: cwd, program, args, viewed }, undefined, this.#stop.signal).then((reply) => {
      const status = (this.exitCode = reply.value?.status ?? 2);
      if (reply.value?.times.length > 0) {
        const names = reply.body.toString().split("\0");
        for (const [index, time] of reply.value.times.entries()) times?.set(names[index], time);
      }
      this.stdout.once("close", () => this.emit("close", status)).end(reply.body);
      this.stderr.end(reply.value?.stderr ?? `error: ${reply.error?.message || reply.error?.code}\n`);
      return status;
    });
  }

  wait = () => this.#exited;
  kill = async () => this.#stop.abort();
  dispose = () => this.#stop.abort();
}

/**
 * The shim, and the user's own hooks, add-ons and MCP servers.
 * @type {(command: string, options: { shell?: unknown, env?: object }) => boolean}
 */
function belongsHere(command, { shell, env = {} }) {
  if (command === process.env.KIMI_SHELL_PATH) return true;
  if (settings.marksUsersPrograms) return usersOwn.getStore() === true || USERS_OWN in env;
  // Only a hook gets a shell, and only a server gets Kimi's whole environment.
  return Boolean(shell) || "KIMI_CODE_HOME" in env;
}

/** @type {(Local: Service) => Service} */
const processService = (Local) =>
  class extends Local {
    /** @type {(command: string, args?: string[], options?: { cwd?: string, shell?: unknown, env?: object }) => Promise<object>} */
    async spawn(command, args = [], options = {}) {
      if (belongsHere(command, options)) return super.spawn(command, args, options);
      const program = path.basename(command);
      if (!options.shell && ["rg", "git", "gh"].includes(program)) return new RemoteProcess(program, args, options.cwd);
      throw new Error(`reach does not know which machine ${program} is meant for, so it did not run`);
    }
  };

/** @type {(Local: Service) => Service} */
function hostEnvironment(Local) {
  const Target = class extends Local {};
  for (const [name, value] of Object.entries(settings.environment)) {
    Object.defineProperty(Target.prototype, name, { get: () => value });
  }
  return Target;
}

/** @type {(instance: any, name: string) => string} */
export function tool(instance, name) {
  const resolve = instance.resolveExecution;
  instance.resolveExecution = (/** @type {{ path?: string }} */ args, /** @type {unknown[]} */ ...rest) => {
    // The second lock on a denied tool, for when Kimi has dropped its config.
    if (settings.deniedTools.includes(name)) throw new Error(`${name} is off, because the files are on another machine. Use Bash.`);
    turn += 1;
    /** @type {(execution: any) => any} */
    const scoped = (execution) => {
      if (!execution.execute) return execution;
      /** @type {ToolCall} */
      const call = { name, subject: args.path ?? "", digests: new Map(), times: new Map(), done: false };
      // Lets reach start on a search's listing while Kimi still checks the path.
      if (name === "Grep" || name === "Glob") toolCalls.run(call, ask, { op: "stat", path: execution.display?.path ?? "" });
      const execute = (/** @type {unknown[]} */ ...context) =>
        toolCalls.run(call, async () => execution.execute(...context)).finally(() => (call.done = true));
      return { ...execution, execute };
    };
    const execution = resolve.call(instance, args, ...rest);
    return execution instanceof Promise ? execution.then(scoped) : scoped(execution);
  };
  return name;
}

/** A few parts of Kimi go straight to Node with the workspace's path, which may exist here too. */
function keepLocalCallsOffTheWorkspace() {
  const { workDir, standIn } = settings;
  const { spawn, spawnSync } = childProcess;
  const { stat } = fs.promises;
  const isTargets = (/** @type {unknown} */ cwd) =>
    typeof cwd === "string" && (cwd === workDir || (`${cwd}/`.startsWith(`${workDir}/`) && !fs.existsSync(cwd)));
  const childPrototype = /** @type {any} */ (childProcess.ChildProcess.prototype);
  const start = childPrototype.spawn;
  childPrototype.spawn = function (/** @type {{ cwd?: string }} */ options) {
    const isElsewhere = isTargets(options.cwd) || (options.cwd === settings.environment.homeDir && !fs.existsSync(options.cwd));
    return start.call(this, isElsewhere ? { ...options, cwd: standIn } : options);
  };
  Object.assign(childProcess, {
    spawn: (/** @type {string} */ command, /** @type {any} */ args, /** @type {any} */ options) =>
      args?.[0] === "--base-directory" ? new RemoteProcess("fd", args) : spawn(command, args, options),
    spawnSync: (/** @type {string} */ command, /** @type {any} */ args, /** @type {any} */ options) =>
      spawnSync(command, Array.isArray(args) ? args.map((arg) => (arg === workDir ? standIn : arg)) : args, options),
  });
  const projectSkills = workDir === process.env.HOME ? [] : [".kimi-code/skills", ".agents/skills"];
  const isProjects = (/** @type {string} */ file) =>
    projectSkills.some((folder) => file === path.join(workDir, folder)) ||
    (path.basename(file) === ".git" && `${workDir}/`.startsWith(path.join(path.dirname(file), "/")));
  Object.assign(fs.promises, {
    stat: (/** @type {any} */ file, /** @type {any} */ options) =>
      stat(typeof file === "string" && isProjects(file) ? path.join(standIn, ".reach-absent") : file, options),
  });
  syncBuiltinESMExports();
}

// Programs that Kimi starts are not part of this.
delete process.env.REACH_SEAM;
if (settings?.workDir) {
  const unchanged = (/** @type {Service} */ Local) => Local;
  if (settings.socket) keepLocalCallsOffTheWorkspace();
  Object.assign(globalThis, {
    reachSeam: {
      workDir: settings.workDir,
      IHostFileSystem: settings.socket ? fileSystem : unchanged,
      IHostProcessService: settings.socket ? processService : unchanged,
      IHostEnvironment: hostEnvironment,
      tool,
      launchDir: settings.launchDir,
      refuseServer() {
        throw new Error(`reach refuses it from here; \`${settings.command ?? "reach TARGET kimi"} web\` serves the target to a browser`);
      },
    },
  });
}
