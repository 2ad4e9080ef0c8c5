// The TUI names the target, and shows its branch and its paths.

import { AsyncLocalStorage } from "node:async_hooks";
import path from "node:path";
import { ask, settings } from "../client.mjs";

/**
 * @typedef {import("../client.mjs").Wrappers} Wrappers
 * @typedef {{ name: string, isDirectory(): boolean, isSymbolicLink(): boolean }} Dirent
 */

const GIT_STATUS_LIFE_MS = 5000;
const MOST_FOLDERS_PER_COMPLETION = 20;
const SAVE_TITLE = "\x1b[22;0t";
const RESTORE_TITLE = "\x1b[23;0t";
const ACTS_ON_A_TERMINAL = /[\p{Cc}\u202a-\u202e\u2066-\u2069]/u;

/** @type {(...args: string[]) => Promise<string>} */
async function git(...args) {
  // Without the index's lock, so that a command of the model's never finds it taken.
  const command = ["GIT_OPTIONAL_LOCKS=0", "LC_ALL=C", "git", "-c", "core.fsmonitor=false", ...args];
  const reply = await ask({ op: "spawn", path: settings.workDir, program: "env", args: command });
  return reply.value?.status === 0 ? reply.body.toString() : "";
}

async function readGitStatus() {
  const [head, ...changes] = (await git("status", "--porcelain", "-b")).trimEnd().split("\n");
  const branch = /^## (?:No commits yet on |Initial commit on )?(\S+?)(?:\.\.\.|$)/.exec(head)?.[1];
  if (!branch || ACTS_ON_A_TERMINAL.test(branch)) return null;
  const dirty = changes.length > 0;
  const diff = dirty ? await git("diff-index", "--shortstat", "HEAD", "--") : "";
  const count = (/** @type {RegExp} */ pattern, /** @type {string} */ text) => Number(pattern.exec(text)?.[1] ?? 0);
  return {
    branch,
    dirty,
    ahead: count(/ahead (\d+)/, head),
    behind: count(/behind (\d+)/, head),
    diffAdded: count(/(\d+) insertion/, diff),
    diffDeleted: count(/(\d+) deletion/, diff),
    pullRequest: null,
  };
}

/** @type {(workDir: string, options?: { onChange?: () => void }) => object} */
function gitStatusCache(_, { onChange } = {}) {
  /** @type {object | null} */
  let status = null;
  let dueAt = 0;
  async function refresh() {
    dueAt = Infinity;
    const fresh = await readGitStatus();
    const hasChanged = JSON.stringify(fresh) !== JSON.stringify(status);
    [status, dueAt] = [fresh, Date.now() + GIT_STATUS_LIFE_MS];
    if (hasChanged) onChange?.();
  }
  return {
    getStatus() {
      if (Date.now() >= dueAt) refresh();
      return status;
    },
  };
}

/**
 * The listings for one completion. Null marks one that Kimi has asked for, and that is still to come.
 * @type {AsyncLocalStorage<Map<string, Dirent[] | null>>}
 */
const listings = new AsyncLocalStorage();

/** @type {(folder: string) => Promise<Dirent[]>} */
async function list(folder) {
  /** @type {{ name: string, isDirectory: boolean, isSymbolicLink: boolean }[]} */
  const entries = (await ask({ op: "readdir", path: folder })).value ?? [];
  const shown = entries.filter(({ name }) => !ACTS_ON_A_TERMINAL.test(name));
  // Links are resolved here, or Kimi would follow them on this machine.
  const resolved = shown.map(async ({ name, isDirectory, isSymbolicLink }) => {
    const goal = isSymbolicLink ? (await ask({ op: "stat", path: path.join(folder, name) })).value : { isDirectory };
    return { name, isDirectory: () => goal?.isDirectory ?? false, isSymbolicLink: () => false };
  });
  return Promise.all(resolved);
}

/**
 * Kimi lists folders synchronously. So it runs once to show which it wants, and again with those.
 * @type {(suggest: () => Promise<unknown>) => Promise<unknown>}
 */
async function withListings(suggest) {
  /** @type {Map<string, Dirent[] | null>} */
  const known = new Map();
  for (;;) {
    const suggestions = await listings.run(known, suggest);
    const wanted = [...known.keys()].filter((folder) => !known.get(folder));
    if (wanted.length === 0 || known.size > MOST_FOLDERS_PER_COMPLETION) return suggestions;
    for (const folder of wanted) known.set(folder, await list(folder));
  }
}

/** @type {Wrappers} */
export const always = {
  FileMentionProvider: (Provider) =>
    class extends Provider {
      /** @type {(lines: string[], ...rest: unknown[]) => Promise<unknown>} */
      async getSuggestions(lines, ...rest) {
        // Enter would take the first suggestion, and so `!reach allow` another path than was typed.
        if (this.getInputMode?.() === "bash" && /^\s*reach\s/.test(lines[0])) return null;
        return withListings(() => super.getSuggestions(lines, ...rest));
      }
    },
};

/** @type {Wrappers} */
export const withAnyTarget = {
  // Kimi would write this machine's home as `~`.
  shortenCwd: () => () => settings.place,

  ProcessTerminal: (Terminal) =>
    class extends Terminal {
      #title = "Kimi Code";

      // Kimi sets a title only once it has a session, and leaves it behind.
      start(/** @type {unknown[]} */ ...args) {
        super.start(...args);
        process.stdout.write(SAVE_TITLE);
        this.setTitle(this.#title);
      }

      stop(/** @type {unknown[]} */ ...args) {
        process.stdout.write(RESTORE_TITLE);
        return super.stop(...args);
      }

      setTitle(/** @type {string} */ title) {
        this.#title = title;
        super.setTitle(`${settings.host}: ${title}`);
      }
    },
};

/** @type {Wrappers} */
export const withTheSeam = {
  createGitStatusCache: () => gitStatusCache,

  readdirSync: () => (/** @type {string} */ folder) => {
    const known = listings.getStore();
    if (!known?.has(folder)) known?.set(folder, null);
    return known?.get(folder) ?? [];
  },

  homedir: () => () => settings.environment.homeDir,
};
