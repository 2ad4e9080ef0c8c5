// `kimi web`: each route shows the target, concerns only Kimi's own data, or is refused.

import path from "node:path";
import { Readable } from "node:stream";
import { ask, askOrThrow, settings, withFreshView } from "../client.mjs";
import { notify, offerRewind, serveNotices } from "./notices.mjs";
import { copyOf } from "./skills.mjs";

/**
 * Fastify's types, as far as they are used here.
 * @typedef {{ id: string, method: string, body?: any, params: { tail?: string }, routeOptions: { url?: string } }} Request
 * @typedef {{ code(status: number): Response, send(body: object): void, raw: import("node:http").ServerResponse }} Response
 */

const CHUNK = 4 << 20;
/** Kimi's code for a path that may not be used. */
const FORBIDDEN = 40411;

/** The routes that have been judged, by their first part. One that a later Kimi adds is refused. */
const OPEN = new Set(
  `auth catalog config connections files fs:browse fs:content fs:home fs:mkdir fs:suggest gui healthz meta models oauth
   providers reach search sessions shutdown tools workspace workspaces`.split(/\s+/),
);
/** Changing these installs or starts something on this machine. */
const ONLY_SHOWN = new Set(["capabilities", "mcp", "plugins", "remote-control"]);
const OPEN_IN_A_SESSION = new Set(
  `approvals children export file-history fs goal media messages profile prompts questions runtime skills snapshot status
   tasks title transcript warnings fs:diff fs:git_status fs:grep fs:list fs:list_many fs:mkdir fs:read fs:search fs:stat
   fs:stat_many`.split(/\s+/),
);

/** @type {(request: Request) => boolean} */
function isOpen({ method, params, routeOptions }) {
  const [, api, , first = "", session, part] = (routeOptions.url ?? "").replaceAll("::", ":").split("/");
  if (api !== "api") return method === "GET" || method === "HEAD";
  // What follows a colon is an action on the same thing, except after `fs`.
  const subject = (/** @type {string} */ name) => (name.startsWith("fs:") ? name : name.split(":")[0]);
  if (first === "sessions" && session && part) return OPEN_IN_A_SESSION.has(subject(part === ":tail" ? (params.tail ?? "") : part));
  return OPEN.has(subject(first)) || (method === "GET" && ONLY_SHOWN.has(first));
}

/** @type {(request: Request, response: Response, proceed: () => void) => void} */
function gate(request, response, proceed) {
  const refuse = (/** @type {string} */ msg) => response.code(403).send({ code: FORBIDDEN, msg, data: null, request_id: request.id });
  if (!isOpen(request)) return refuse(`reach refuses this, because it would act on this machine and not on ${settings.host}`);
  if ((request.body?.agent_config ?? request.body)?.plan_mode === true && settings.deniedTools.length > 0) {
    const reason = "plan mode needs the file tools; start reach with `--files target`";
    notify(reason);
    return refuse(`reach refuses this, because ${reason}`);
  }
  const isAboutFiles = /(^|\/)fs[:/]/.test(request.params.tail ?? request.routeOptions.url ?? "");
  if (isAboutFiles) response.raw.once("close", withFreshView(proceed));
  else proceed();
}

/**
 * @param {string} file
 * @param {number} start
 * @param {number} length
 * @param {() => AsyncIterable<Buffer>} [readOwn] For one of Kimi's own files, such as a plan.
 */
async function* read(file, start, length, readOwn) {
  for (let offset = start; offset < start + length; offset += CHUNK) {
    const count = Math.min(CHUNK, start + length - offset);
    const { local, body } = await askOrThrow({ op: "read", path: file, offset, count, viewed: true });
    if (local && !readOwn) throw new Error(`${file} is not on the target`);
    if (local && readOwn) return yield* readOwn();
    if (body.length > 0) yield body;
    if (body.length < count) return;
  }
}

/** @type {any} */
let workspaceServiceId;

/** @type {import("../client.mjs").Wrappers} */
export const wrappers = {
  registerApiV1Routes:
    (register) => async (/** @type {any} */ app, /** @type {any} */ core, /** @type {unknown} */ options) => {
      // After the hooks that check the token.
      app.addHook("preHandler", gate);
      serveNotices(app);
      await core.accessor.get(workspaceServiceId).createOrTouch(settings.workDir, settings.place);
      return register(app, core, options);
    },

  IWorkspaceService({ prototype }, id) {
    workspaceServiceId = id;
    const { createOrTouch } = prototype;
    prototype.createOrTouch = async function (/** @type {string} */ root, /** @type {unknown} */ name) {
      if (path.resolve(root) === settings.workDir) return createOrTouch.call(this, settings.workDir, name ?? settings.place);
      const reason = `reach serves only ${settings.place}; start it again to work in another folder`;
      // The page has words of its own for any failure here.
      notify(reason);
      throw new Error(reason);
    };
  },

  IAgentConversationUndoService({ prototype }) {
    const { undo } = prototype;
    prototype.undo = async function (/** @type {number} */ turns) {
      const undone = await undo.call(this, turns);
      const conversation = /** @type {any} */ (globalThis).reachConversationOf(this.agentCtx);
      offerRewind(conversation, turns).catch((error) => notify(String(error)));
      return undone;
    };
  },

  buildAttachedFileNotice: () => (/** @type {string} */ name, /** @type {string} */ type, /** @type {number} */ size, /** @type {string} */ file) =>
    `Attached file "${name}" (${type}, ${size} bytes): ${path.join(copyOf(file), path.basename(file))} on ${settings.host}`,

  IHostFolderBrowser({ prototype }) {
    prototype.home = async () => ({ home: settings.workDir, recent_roots: [settings.workDir] });
    prototype.browse = async (folder = settings.workDir) => {
      /** @type {{ name: string, isDirectory: boolean }[]} */
      const all = (await askOrThrow({ op: "readdir", path: folder })).value ?? [];
      const entries = all.filter((it) => it.isDirectory).map(({ name }) => ({ name, path: path.join(folder, name), is_dir: true }));
      return { path: folder, parent: folder === "/" ? null : path.dirname(folder), entries };
    };
  },

  createReadStream:
    (createOwn) =>
    (/** @type {string} */ file, { start = 0, end = Infinity } = {}) =>
      Readable.from(read(file, start, end + 1 - start, () => createOwn(file, { start, end }))),

  // Kimi's own takes a round trip for every 64 kB.
  createRuntimeReadStream:
    () => (/** @type {any} */ scope, /** @type {string} */ file, /** @type {number} */ start, /** @type {number} */ length) =>
      Readable.from(read(file, start, length)).once("close", () => scope.lease.dispose()),

  mkdir: () => async (/** @type {string} */ folder) => {
    const { local, error } = await ask({ op: "mkdir", path: folder, recursive: false });
    if (local || error) throw Object.assign(new Error(error?.message), { code: error?.code ?? "EACCES" });
  },

  statAttachmentFile: () => () =>
    Promise.reject(new Error("reach refuses an attachment by its path, which would be this machine's; upload the file")),
};
