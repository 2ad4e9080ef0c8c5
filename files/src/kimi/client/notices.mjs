// What reach has to say in the page of `kimi web`, which has no place for that. `page.mjs` shows it.

import fs from "node:fs";
import { text } from "node:stream/consumers";

/**
 * @typedef {{ id: number, text: string, turn?: string }} Notice One with a `turn` offers to rewind it.
 * @typedef {{ ask(request: object): Promise<any>, listen(show: (text: string) => void): void }} Operator
 */

const SCRIPT = "/reach-page.js";
const MOST_NOTICES = 4;

/** @type {Notice[]} */
let notices = [];
let count = 0;

/** @type {() => Operator | undefined} */
const operator = () => /** @type {any} */ (globalThis).reachOperator;

/** @type {(text: string, turn?: string) => void} */
export function notify(text, turn) {
  notices = [...notices.filter((it) => it.text !== text), { id: ++count, text, turn }].slice(-MOST_NOTICES);
}

/** @type {(conversation: string, turns: number) => Promise<void>} */
export async function offerRewind(conversation, turns) {
  const offer = await operator()?.ask({ op: "offerRewind", conversation, turns });
  if (offer) notify(`The files are still as that prompt left them:\n${offer.summary}In a terminal, ${offer.command} takes them back.`, offer.turn);
}

/** @type {(request: { id?: number, rewind?: boolean }) => Promise<void>} */
async function answer({ id, rewind }) {
  const turn = notices.find((it) => it.id === id)?.turn;
  notices = notices.filter((it) => it.id !== id);
  const reply = turn && rewind && (await operator()?.ask({ op: "rewind", turn }));
  if (reply) notify(reply.stdout + reply.stderr);
}

/**
 * The routes under `/api` are behind Kimi's token, like its own.
 * @param {any} app Kimi's Fastify server.
 */
export function serveNotices(app) {
  operator()?.listen(notify);
  const script = fs.readFileSync(new URL("page.mjs", import.meta.url));
  app.get(SCRIPT, (/** @type {unknown} */ _, /** @type {any} */ response) => response.type("text/javascript").send(script));
  app.get("/api/v1/reach", async () => notices);
  app.post("/api/v1/reach", (/** @type {{ body: object }} */ request) => answer(request.body ?? {}).then(() => notices));
  app.addHook("onSend", async (/** @type {{ url: string }} */ request, /** @type {any} */ response, /** @type {any} */ body) => {
    const isThePage = !request.url.startsWith("/api/") && String(response.getHeader("content-type")).startsWith("text/html");
    if (!isThePage || !body?.pipe) return body;
    response.removeHeader("content-length");
    return (await text(body)).replace("<head>", `<head><script src="${SCRIPT}"></script>`);
  });
}
