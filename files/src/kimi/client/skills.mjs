// The project's skills come from the target, and the user's own get a path there.

import { createHash } from "node:crypto";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import path from "node:path";
import { ask, askOrThrow, settings } from "../client.mjs";

/**
 * The folders of skills that are on the target.
 * @type {Set<string>}
 */
const remoteRoots = new Set();

/** @type {(file: unknown) => boolean} */
const isRemote = (file) => typeof file === "string" && [...remoteRoots].some((root) => `${file}/`.startsWith(`${root}/`));

/** Some of Kimi's readers of skills go straight to Node. */
function routeNodesCalls() {
  /** @type {Record<string, (file: string) => Promise<unknown>>} */
  const remote = {
    async stat(file) {
      const { value } = await askOrThrow({ op: "stat", path: file });
      return { ...value, isFile: () => value.isFile, isDirectory: () => value.isDirectory };
    },
    async readdir(file) {
      const { value } = await askOrThrow({ op: "readdir", path: file });
      return value.map((/** @type {{ name: string }} */ entry) => entry.name);
    },
    readFile: async (file) => (await askOrThrow({ op: "read", path: file, offset: 0 })).body.toString(),
  };
  const promises = /** @type {Record<string, any>} */ (fs.promises);
  for (const [name, onTarget] of Object.entries(remote)) {
    const local = promises[name];
    promises[name] = (/** @type {string} */ file, /** @type {unknown[]} */ ...rest) =>
      isRemote(file) ? onTarget(file) : local(file, ...rest);
  }
  syncBuiltinESMExports();
}

/** @type {(source: string, folders?: string[]) => Promise<{ path: string, source: string }[]>} */
async function rootsOnTarget(source, folders) {
  /** @type {string[]} */
  const roots = (await askOrThrow({ op: "skillroots", path: settings.workDir, folders })).value;
  if (remoteRoots.size === 0 && roots.length > 0) routeNodesCalls();
  for (const root of roots) remoteRoots.add(root);
  return roots.map((root) => ({ path: root, source }));
}

/**
 * The folder on the target that gets a copy of this folder or file, once a command names it.
 * @type {(folder: string) => string}
 */
export function copyOf(folder) {
  const name = path.basename(folder).replaceAll(/[^\w-]/g, "_").slice(0, 64);
  const copy = `${name}-${createHash("sha256").update(folder).digest("hex").slice(0, 8)}`;
  ask({ op: "ownskill", path: folder, copy });
  return path.join(settings.skillCopies, copy);
}

/** @type {import("../client.mjs").Wrappers} */
export const wrappers = {
  projectRoots: () => () => rootsOnTarget("project"),

  /** A relative folder in Kimi's config is one of the project's. */
  configuredRoots:
    (localRoots) =>
    async (/** @type {string[]} */ folders, /** @type {string} */ _, /** @type {string} */ home, /** @type {string} */ source) => {
      const isLocal = (/** @type {string} */ folder) => /^(\/|~\/|~$)/.test(folder);
      const relative = folders.filter((folder) => !isLocal(folder));
      const local = await localRoots(folders.filter(isLocal), settings.standIn, home, source);
      return relative.length === 0 ? local : [...local, ...(await rootsOnTarget(source, relative))];
    },

  parseSkillText: (parse) => (/** @type {{ skillMdPath: string }} */ options) => {
    const skill = parse(options);
    // A built-in skill has no file.
    if (!path.isAbsolute(options.skillMdPath) || isRemote(options.skillMdPath)) return skill;
    const dir = copyOf(skill.dir);
    return { ...skill, dir, path: path.join(dir, path.basename(skill.path)) };
  },
};
