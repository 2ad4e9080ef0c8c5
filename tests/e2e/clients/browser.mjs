// A person in Chromium: PROGRAM URL SCREENSHOT. Sends a prompt, approves its command, opens the
// diff of what changed, and prints the page's title and text.
import puppeteer from "puppeteer-core";

const [executablePath, url, screenshot] = process.argv.slice(2);
const args = ["--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
const browser = await puppeteer.launch({ executablePath, args, pipe: true, defaultViewport: { width: 1400, height: 800 } });
const page = await browser.newPage();
page.setDefaultTimeout(60_000);
const shows = (text) => page.waitForFunction((text) => document.body.innerText.includes(text), {}, text);
const click = (selector) => page.locator(selector).click();
try {
  // Kimi would fetch this list from the internet.
  await page.setRequestInterception(true);
  page.on("request", (request) => (request.url().includes("/catalog/") ? request.abort() : request.continue()));
  await page.goto(url);
  await click("button ::-p-text(Skip)");
  await click(".ProseMirror");
  await page.keyboard.type("change the notes\n");
  await click("button ::-p-text(Approve)");
  await shows("Done.");
  await click("button ::-p-text(remote-branch)");
  await click("button ::-p-text(notes.txt)");
  await shows("written on target");
} finally {
  await page.screenshot({ path: screenshot });
  console.log(await page.title(), await page.evaluate(() => document.body.innerText));
  await browser.close();
}
