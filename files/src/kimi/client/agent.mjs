// What the agent is told and may use, and which programs are the user's own.

import { USERS_OWN, ask, settings, usersOwn } from "../client.mjs";

/** @typedef {import("../client.mjs").Wrappers} Wrappers */

/** @type {Set<string>} */
const withheld = new Set();

/** @type {(name: string) => boolean} */
function mayOffer(name) {
  if (settings.judgedTools.includes(name)) return !settings.deniedTools.includes(name);
  if (settings.socket && !withheld.has(name)) ask({ op: "withheld", path: settings.workDir, name });
  withheld.add(name);
  return false;
}

/** @type {(original: Function) => Function} */
const asTheUsers =
  (original) =>
  (/** @type {unknown[]} */ ...args) =>
    usersOwn.run(true, () => original(...args));

/** @type {Wrappers} */
export const withAnyTarget = {
  // This decides both what is listed and what may be called.
  isToolActiveComposed:
    (isActive) =>
    (/** @type {unknown} */ layers, /** @type {string} */ name, source = "builtin") =>
      isActive(layers, name, source) && (source !== "builtin" || mayOffer(name)),

  IFlagService({ prototype }) {
    const { explain } = prototype;
    prototype.explain = function (/** @type {string} */ id) {
      const state = explain.call(this, id);
      const isJudged = settings.judgedExperiments.includes(id.replaceAll("-", "_"));
      return !state || isJudged ? state : { ...state, enabled: false, description: "reach keeps this off with a target." };
    };
  },

  // Added to each request, and not to the prompt that a session stores, so a resumed one gets today's.
  IAgentProfileService({ prototype }) {
    const { getSystemPrompt } = prototype;
    prototype.getSystemPrompt = function () {
      return [getSystemPrompt.call(this), settings.briefing].filter(Boolean).join("\n\n");
    };
  },

  sessionFolder: () => () => settings.workDir,

  // `/feedback` would upload what this machine has at the workspace's path.
  scanCodebase: () => () => Promise.reject(new Error("the code is on another machine")),
};

/** @type {Wrappers} */
export const withTheSeam = {
  runHook: asTheUsers,
  runCapabilityCommand: asTheUsers,
  mergeStdioEnv:
    (merge) =>
    (/** @type {unknown[]} */ ...args) =>
      Object.defineProperty(merge(...args), USERS_OWN, { value: true }),
};
