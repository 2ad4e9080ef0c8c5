// Without a target, Kimi reads and writes files by itself. reach masks the text that its tools
// show the model, and puts the secrets back into what they write.

import path from "node:path";

import { RemoteProcess, askOrThrow, currentCall, settings, tool } from "../client.mjs";

/** @typedef {import("../client.mjs").Service} Service */

const PLACEHOLDER = "REACH_SECRET_";
const BATCH = 1 << 20;

/**
 * Plans and saved output go to the model as they are, so they keep their placeholders.
 * @type {(file: string) => boolean}
 */
const isKimis = (file) => path.resolve(file).startsWith(`${process.env.KIMI_CODE_HOME}/`);

/** @type {(file: string) => boolean} */
function goesToTheModel(file) {
  const call = currentCall();
  return !isKimis(file) && (call ? call.name !== "ReadMediaFile" : /^(agents|skill)\.md$/i.test(path.basename(file)));
}

/** @type {(file: string, data: string | Uint8Array, offset?: number) => Promise<Buffer>} */
const mask = async (file, data, offset = 0) =>
  (await askOrThrow({ op: "read", path: path.resolve(file), offset }, Buffer.from(data))).body;

/** @type {(file: string, data: string | Uint8Array) => Promise<string | Uint8Array>} */
async function restore(file, data) {
  const bytes = Buffer.from(data);
  if (isKimis(file) || !bytes.includes(PLACEHOLDER)) return data;
  const { body } = await askOrThrow({ op: "write", path: path.resolve(file), mode: "replace" }, bytes);
  return typeof data === "string" ? body.toString() : body;
}

/** @type {(Local: Service) => Service} */
function fileSystem(Local) {
  const Masked = class extends Local {
    /** @type {(file: string, ...rest: unknown[]) => Promise<Uint8Array>} */
    async readBytes(file, ...rest) {
      const bytes = await super.readBytes(file, ...rest);
      return goesToTheModel(file) ? mask(file, bytes) : bytes;
    }

    /** @type {(file: string, ...rest: unknown[]) => Promise<string>} */
    async readText(file, ...rest) {
      const text = await super.readText(file, ...rest);
      return goesToTheModel(file) ? (await mask(file, text)).toString() : text;
    }

    /**
     * @param {string} file
     * @param {unknown[]} rest
     * @returns {AsyncGenerator<string>}
     */
    async *readLines(file, ...rest) {
      if (!goesToTheModel(file)) return yield* super.readLines(file, ...rest);
      let [text, offset] = ["", 0];
      const lines = async () => (await mask(file, text, offset)).toString().match(/[^\n]*\n|[^\n]+/g) ?? [];
      for await (const line of super.readLines(file, ...rest)) {
        text += line;
        if (text.length < BATCH) continue;
        yield* await lines();
        [text, offset] = ["", offset + text.length];
      }
      yield* await lines();
    }
  };
  for (const name of ["writeText", "writeBytes", "appendText", "createExclusive"]) {
    /** @type {(file: string, data: string | Uint8Array, ...rest: unknown[]) => Promise<unknown>} */
    Masked.prototype[name] = async function (file, data, ...rest) {
      return Local.prototype[name].call(this, file, await restore(file, data), ...rest);
    };
  }
  return Masked;
}

/** @type {(Local: Service) => Service} */
const processService = (Local) =>
  class extends Local {
    /** @type {(command: string, args?: string[], options?: { cwd?: string }) => Promise<object>} */
    async spawn(command, args = [], options = {}) {
      const isSearch = currentCall()?.name === "Grep" && path.basename(command) === "rg";
      return isSearch ? new RemoteProcess(command, args, options.cwd ?? process.cwd()) : super.spawn(command, args, options);
    }
  };

if (settings?.socket && !settings.workDir) {
  Object.assign(globalThis, {
    reachSeam: {
      isLocal: true,
      workDir: process.cwd(),
      launchDir: process.cwd(),
      IHostFileSystem: fileSystem,
      IHostProcessService: processService,
      IHostEnvironment: (/** @type {Service} */ Local) => Local,
      tool,
      refuseServer() {
        throw new Error(`reach refuses it from here; \`${settings.command ?? "reach kimi"} web\` serves this folder to a browser`);
      },
    },
  });
}
