// Asks the guard before an inline script destroys a file. Node loads this with --require.
"use strict";
const children = require("child_process");
const fs = require("fs");

const { spawnSync } = children;
const entry = process.env.REACH_GUARD_ENTRY;
// The workspace, if a checkpoint holds all of it.
const held = process.env.REACH_GUARD_HELD;
delete process.env.REACH_GUARD_ENTRY;
delete process.env.REACH_GUARD_HELD;
process.execArgv.splice(0, 2);

/** @typedef {(...values: any[]) => string[] | false} Describe */

/** @type {(path: unknown) => string} */
const name = (path) => (path instanceof URL ? require("url").fileURLToPath(path) : String(path));
/** @type {Describe} */
const remove = (path) => ["rm", "--", name(path)];
/** @type {Describe} */
const removeTree = (path, options) => (options && options.recursive ? ["rm", "-r", "--", name(path)] : remove(path));
/** @type {Describe} */
const write = (path) => typeof path !== "number" && fs.existsSync(path) && [">", name(path)];
/** @type {Describe} */
const writeUnlessAppending = (path, options) => !/^a/.test((options && (options.flag || options.flags)) || "") && write(path);
/** @type {Describe} */
const shell = (text) => ["sh", "-c", text];
/** @type {Describe} */
const program = (file, words, options) => {
  const command = [file, ...(Array.isArray(words) ? words : [])];
  return (options || words || {}).shell ? shell(command.join(" ")) : command;
};

// For each function, the shell command with the same effect.
/** @type {Record<string, Describe>} */
const FILES = {
  unlink: remove,
  rm: removeTree,
  rmdir: removeTree,
  rename: (from, to) => ["mv", "-T", "--", name(from), name(to)],
  copyFile: (_, to) => write(to),
  cp: (from, to) => ["cp", "-RT", "--", name(from), name(to)],
  truncate: write,
  writeFile: (path, _, options) => writeUnlessAppending(path, options),
  createWriteStream: writeUnlessAppending,
};
const PROCESSES = { exec: shell, execFile: program, spawn: program };

// Libraries, and Node's own helpers, mind their own files.
/** @returns {boolean} */
function isInline() {
  const frames = String(new Error().stack).split("\n").slice(3);
  const caller = frames.find((frame) => !/<anonymous>\)|node:internal\/util/.test(frame));
  // A main module is a file that the line wrote.
  const main = process.mainModule && process.mainModule.filename;
  return caller === undefined || /\[(eval|stdin)\d*\]/.test(caller) || Boolean(main && caller.includes(main));
}

/** @type {(command: string[]) => boolean} */
function isHeld([tool, ...words]) {
  const path = words[words.length - 1];
  if (!held || (tool !== "rm" && tool !== ">") || !fs.existsSync(path)) return false;
  const [real, folder] = [path, require("path").dirname(path)].map((it) => `${fs.realpathSync(it)}/`);
  return real !== `${held}/` && [real, folder].every((it) => it.startsWith(`${held}/`) && !/\/\.(git|reach-trash)\//.test(it));
}

/** @type {(module: any, key: string, describe: Describe) => void} */
function watch(module, key, describe) {
  const original = module[key];
  if (typeof original !== "function") return;
  module[key] = function (/** @type {any[]} */ ...values) {
    const command = isInline() && describe(...values);
    if (command && !isHeld(command)) {
      const { cwd } = values.find((value) => value && value.cwd) || {};
      const { status } = spawnSync("/bin/sh", [String(entry), "--before", ...command], { cwd, stdio: ["ignore", "ignore", "inherit"] });
      if (status !== 0) process.exit(2);
    }
    return original.apply(this, values);
  };
  for (const symbol of Object.getOwnPropertySymbols(original)) module[key][symbol] = original[symbol];
}

for (const [key, describe] of Object.entries(FILES)) {
  watch(fs, key, describe);
  watch(fs, `${key}Sync`, describe);
  watch(fs.promises, key, describe);
}
for (const [key, describe] of Object.entries(PROCESSES)) {
  watch(children, key, describe);
  watch(children, `${key}Sync`, describe);
}
require("module").syncBuiltinESMExports();
