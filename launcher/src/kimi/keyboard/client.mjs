// Loaded into Kimi with `node --import`. The patched bundle calls `globalThis.reachOperator`, which
// tells reach of the operator's prompts, `/undo` and `!` lines, and shows reach's news.

import fs from "node:fs";
import net from "node:net";
import readline from "node:readline";

/**
 * @typedef {{ status: number, stdout: string, stderr: string }} Reply
 * @typedef {{ turn: string, summary: string, command: string }} Offer
 * @typedef {{ value?: any, error?: string, news?: string }} Response
 *
 * Kimi's own types, as far as they are used here.
 * @typedef {Record<string, string | undefined>} Origin
 * @typedef {{ id?: string, role: string, content: { text?: string }[], origin?: Origin }} Message
 * @typedef {{ promptMessage: Message, isSteer: boolean }} Submission
 * @typedef {{ stdout: string, stderr: string, isError?: boolean }} ShellResult
 * @typedef {(host: Tui, count: number) => Promise<boolean>} Undo
 * @typedef {{ kind: string }} Entry
 * @typedef {{ render(width: number): string[], invalidate(): void, setExpanded?(on: boolean): void }} Component
 * @typedef {new (options: object) => object} Picker
 *
 * @typedef {object} HookService
 * @property {(submission: Submission) => Promise<boolean>} runPromptSubmitHook
 * @property {{ append(message: object): void }} context
 * @property {{ invokeFunction(use: (services: { get(id: unknown): any }) => any): any }} instantiation
 *
 * @typedef {object} Session
 * @property {() => Promise<{ history: Message[] }>} getContext
 * @property {(line: string, options: { commandId: string }) => Promise<ShellResult>} runShellCommand
 *
 * @typedef {object} Tui
 * @property {Session} session
 * @property {(panel: object) => void} mountEditorReplacement
 * @property {() => void} restoreEditor
 * @property {(text: string, color?: string) => void} showStatus
 * @property {Map<string, { entry: Entry, component: Component }>} [shellOutputStreams]
 * @property {{ transcriptEntries: Entry[], transcriptContainer: { children: Component[] } }} state
 */

const LONGEST_SUMMARY = 12;

/** @type {Tui | undefined} */
let screen;
/** @type {((text: string) => void) | undefined} */
let showInThePage;

/** @type {(text: string) => void} */
function show(text) {
  showInThePage?.(text);
  if (screen) screen.showStatus(`reach: ${text}`, "warning");
  else process.stderr.write(`reach: ${text}\n`);
}

/** @type {(KimiTui: new (...args: any[]) => Tui) => new (...args: any[]) => Tui} */
const tui = (KimiTui) => new Proxy(KimiTui, { construct: (target, args) => (screen = new target(...args)) });

/** Requests to reach, which answers them in order. */
class Channel {
  #socket;
  /** @type {((response: Response) => void)[]} */
  #waiting = [];

  /** @param {number} fd */
  constructor(fd) {
    this.#socket = new net.Socket({ fd }).unref();
    const lines = readline.createInterface({ input: this.#socket });
    lines.on("line", (line) => this.#settle(JSON.parse(line)));
    // The socket closes after an error.
    lines.on("error", () => {});
    this.#socket.on("error", () => {});
    this.#socket.on("close", () => {
      while (this.#waiting.length > 0) this.#settle({ error: "it has ended" });
    });
  }

  /** @param {Response} response */
  #settle(response) {
    if (response.news !== undefined) return show(response.news);
    this.#waiting.shift()?.(response);
    if (this.#waiting.length === 0) this.#socket.unref();
  }

  /** @type {(request: object) => Promise<any>} */
  async ask(request) {
    if (!this.#socket.writable) throw new Error("reach did not answer: it has ended");
    // Half a surrogate pair has no place in UTF-8.
    const line = JSON.stringify(request, (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value));
    this.#socket.ref().write(`${line}\n`);
    /** @type {Response} */
    const response = await new Promise((resolve) => this.#waiting.push(resolve));
    if (response.error) throw new Error(`reach did not answer: ${response.error}`);
    return response.value;
  }
}

/** @type {Channel} */
let reach;
/**
 * The IDs of the prompts that began a turn and have not been undone, oldest first.
 * @type {(string | undefined)[]}
 */
const prompts = [];
/** The conversation of the newest prompt, which is the one that the TUI shows. */
let conversation = "";

/** @type {(message: Message) => boolean} */
function isFromTheUser({ role, origin }) {
  return role === "user" && (!origin || origin.kind === "user" || origin.trigger === "user-slash");
}

/**
 * A question after `/btw` is the user's too, but goes to an agent of its own.
 * @type {(service: HookService, scopeId: unknown) => boolean}
 */
function isMainAgent(service, scopeId) {
  return !scopeId || service.instantiation.invokeFunction((services) => services.get(scopeId).agentId) === "main";
}

/**
 * Kimi has replaced the command of a skill or a plugin with its whole text.
 * @type {(message: Message) => string}
 */
function asTyped({ content, origin = {} }) {
  const command = origin.skillName ?? origin.commandName;
  if (command) return `/${command} ${origin.skillArgs ?? origin.commandArgs ?? ""}`.trimEnd();
  return content.flatMap((part) => part.text ?? []).join("\n");
}

/** @type {(service: HookService, scopeId: unknown, message: Message) => Promise<void>} */
async function beginTurn(service, scopeId, message) {
  const agent = scopeId && service.instantiation.invokeFunction((services) => services.get(scopeId));
  conversation = /** @type {any} */ (globalThis).reachConversationOf?.(agent) ?? "";
  prompts.push(message.id);
  /** @type {string} */
  const news = await reach.ask({ op: "beginTurn", conversation, prompt: asTyped(message) }).catch(() => "");
  if (news.trim() === "") return;
  // File names in it must not end the reminder. The TUI does not show an injection.
  const text = `<system-reminder>\n${news.trim().replaceAll(/<(?=\/?system)/gi, "&lt;")}\n</system-reminder>`;
  const origin = { kind: "injection", variant: "reach" };
  service.context.append({ role: "user", content: [{ type: "text", text }], toolCalls: [], origin });
}

/** @type {(service: HookService, scopeId: unknown) => Pick<HookService, "runPromptSubmitHook">} */
const hooks = (service, scopeId) => ({
  async runPromptSubmitHook(submission) {
    const { promptMessage, isSteer } = submission;
    if (!isSteer && isFromTheUser(promptMessage) && isMainAgent(service, scopeId)) await beginTurn(service, scopeId, promptMessage);
    return service.runPromptSubmitHook(submission);
  },
});

/**
 * The TUI takes the echo of a `!` line for a prompt, and the engine does not. After `!reach diff`,
 * the picker of `/undo` would take back one prompt more than was chosen.
 * @type {(tui: Tui, output: { entry: Entry, component: Component }) => void}
 */
function hideEchoFromUndo({ state }, output) {
  const entry = state.transcriptEntries[state.transcriptEntries.indexOf(output.entry) - 1];
  const { children } = state.transcriptContainer;
  const place = children.indexOf(output.component) - 1;
  const echo = children[place];
  if (entry?.kind !== "user" || !echo) return;
  entry.kind = "status";
  children[place] = { render: (width) => echo.render(width), invalidate: () => echo.invalidate() };
}

/** @type {(session: Session, tui: Tui) => Pick<Session, "runShellCommand">} */
const shell = (session, tui) => ({
  async runShellCommand(line, options) {
    /** @type {Reply | null} */
    const reply = await reach.ask({ op: "answer", line });
    if (!reply) return session.runShellCommand(line, options);
    const output = tui.shellOutputStreams?.get(options.commandId);
    if (output) {
      // Kimi would fold a patch after ten lines.
      output.component.setExpanded?.(true);
      hideEchoFromUndo(tui, output);
    }
    return { stdout: reply.stdout, stderr: reply.stderr, isError: reply.status !== 0 };
  },
});

/** @type {(tui: Tui) => Promise<Message[]>} */
async function promptsInConversation(tui) {
  try {
    return (await tui.session.getContext()).history.filter(isFromTheUser);
  } catch {
    return [];
  }
}

/**
 * Keeps the editor away until `work` ends or Esc is pressed, so that no prompt starts meanwhile.
 * @type {(tui: Tui, Picker: Picker | null, title: string, work: Promise<any>) => Promise<any>}
 */
function waitFor(tui, Picker, title, work) {
  if (!Picker) return work;
  const escaped = new Promise((resolve) => {
    const panel = new Picker({ title, options: [], onSelect() {}, onCancel: () => resolve(null) });
    const render = (/** @type {number} */ width) => ["", `  ${title}`.slice(0, width), ""];
    tui.mountEditorReplacement(Object.assign(panel, { render }));
  });
  return Promise.race([work, escaped]);
}

/** @type {(tui: Tui, Picker: Picker, offer: Offer) => Promise<boolean>} */
function confirmRewind(tui, Picker, { summary }) {
  const lines = summary.trimEnd().replaceAll("\t", " ").split("\n");
  const hidden = lines.splice(LONGEST_SUMMARY + 1).length;
  if (hidden > 0) lines.splice(LONGEST_SUMMARY, 1, `… and ${hidden + 1} more lines`);
  return new Promise((resolve) => {
    const picker = new Picker({
      title: "Rewind the files too?",
      notice: lines.join("\n"),
      noticeTone: "warning",
      options: [
        { value: "rewind", label: "Rewind the files" },
        { value: "keep", label: "Keep the files as they are" },
      ],
      onSelect: (/** @type {string} */ choice) => resolve(choice === "rewind"),
      onCancel: () => resolve(false),
    });
    tui.mountEditorReplacement(picker);
  });
}

/** @type {(tui: Tui, turn: string) => Promise<void>} */
async function rewind(tui, turn) {
  /** @type {Reply} */
  const { status, stdout, stderr } = await reach.ask({ op: "rewind", turn });
  if (stdout.trim()) tui.showStatus(stdout.trimEnd());
  if (stderr.trim()) tui.showStatus(stderr.trimEnd(), status === 0 ? undefined : "error");
}

/** @type {(tui: Tui, Picker: Picker | null, turns: number) => Promise<void>} */
async function offerRewind(tui, Picker, turns) {
  /** @type {Offer | null} */
  const offer = await waitFor(tui, Picker, "Looking for changed files…", reach.ask({ op: "offerRewind", conversation, turns }));
  if (!offer) return;
  if (Picker && (await confirmRewind(tui, Picker, offer))) {
    await waitFor(tui, Picker, "Rewinding the files…", rewind(tui, offer.turn));
  } else {
    tui.showStatus(`The files stay as they are. \`!reach rewind ${offer.turn}\` takes their changes back.`);
  }
}

/**
 * Kimi's count can include steers and the prompts of a resumed session, which began no turn here.
 * So the conversation is compared before and after.
 * @type {(undoByCount: Undo, Picker: Picker | null) => Undo}
 */
const undo = (undoByCount, Picker) => async (tui, count) => {
  const before = await promptsInConversation(tui);
  if (!(await undoByCount(tui, count))) return false;
  const lost = before.slice((await promptsInConversation(tui)).length);
  const oldest = prompts.findIndex((id) => id !== undefined && lost.some((message) => message.id === id));
  if (oldest < 0 || lost[0].id !== prompts[oldest]) {
    tui.showStatus("Some of that began no turn in this launch. `!reach history` shows what can be rewound.");
  }
  if (oldest < 0) return true;
  try {
    await offerRewind(tui, Picker, prompts.splice(oldest).length);
  } catch (error) {
    tui.showStatus(String(error), "error");
  }
  tui.restoreEditor();
  return true;
};

/**
 * A script that stands in for Node may have closed the descriptor.
 * @type {(fd: number) => boolean}
 */
function isSocket(fd) {
  try {
    return fs.fstatSync(fd).isSocket();
  } catch {
    return false;
  }
}

const descriptor = Number(process.env.REACH_OPERATOR_FD);
// Programs that Kimi starts are not part of this.
delete process.env.REACH_OPERATOR_FD;
if (isSocket(descriptor)) {
  reach = new Channel(descriptor);
  // Unhandled, this signal opens Node's debugger, through which a command could speak as Kimi.
  process.on("SIGUSR1", () => {});
  const ask = (/** @type {object} */ request) => reach.ask(request);
  const listen = (/** @type {(text: string) => void} */ listener) => void (showInThePage = listener);
  Object.assign(globalThis, { reachOperator: { hooks, shell, tui, undo, ask, listen } });
}
