// Runs in the page of `kimi web`, before Kimi's own script, and shows reach's notices above it.

(() => {
  const { fetch } = window;
  /** Kimi's page keeps its token to itself, and sends it with each request. */
  let authorization = "";
  window.fetch = (resource, options) => {
    authorization = new Headers(options?.headers).get("authorization") ?? authorization;
    return fetch(resource, options);
  };

  const board = document.createElement("div");
  board.style.cssText = "position:fixed;top:56px;right:16px;z-index:99999;max-width:560px;font:13px/1.5 monospace";
  board.role = "status";
  let shown = "";

  /** @type {(label: string, answer: object) => HTMLElement} */
  function button(label, answer) {
    const element = Object.assign(document.createElement("button"), { textContent: label, onclick: () => refresh(answer) });
    element.style.cssText = "margin:8px 8px 0 0;padding:2px 10px;border:1px solid;border-radius:4px;cursor:pointer";
    return element;
  }

  /** @type {(notice: import("./notices.mjs").Notice) => HTMLElement} */
  function card({ id, text, turn }) {
    const element = document.createElement("div");
    element.style.cssText = "margin-bottom:8px;padding:12px;border-radius:8px;background:#fff3cd;color:#332701;white-space:pre-wrap";
    const buttons = turn ? [button("Rewind the files", { id, rewind: true }), button("Keep them", { id })] : [button("Close", { id })];
    element.append(`reach: ${text.trimEnd()}\n`, ...buttons);
    return element;
  }

  /** @type {(answer?: object) => Promise<void>} */
  async function refresh(answer) {
    if (!authorization) return;
    const sending = answer ? { method: "POST", body: JSON.stringify(answer) } : {};
    const response = await fetch("/api/v1/reach", { headers: { authorization, "content-type": "application/json" }, ...sending });
    const notices = await response.text();
    if (!response.ok || notices === shown) return;
    shown = notices;
    board.replaceChildren(...JSON.parse(notices).map(card));
    document.body.append(board);
  }

  setInterval(() => refresh().catch(() => {}), 1000);
})();
