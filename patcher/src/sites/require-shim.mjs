export default (/** @type {string} */ shim) => {
  if (process.getBuiltinModule("node:fs").statSync(shim, { throwIfNoEntry: false })?.isFile()) return shim;
  throw new Error("KIMI_SHELL_PATH is not a file, and no other shell may stand in for it: " + shim);
};
