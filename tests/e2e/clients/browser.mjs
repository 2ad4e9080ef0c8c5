// A person in Chromium: PROGRAM URL SCREENSHOT. Takes a step for each line of JSON, and answers with one.
import readline from "node:readline";
import puppeteer from "puppeteer-core";

const [executablePath, url, screenshot] = process.argv.slice(2);
const args = ["--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
const browser = await puppeteer.launch({ executablePath, args, pipe: true, defaultViewport: { width: 1400, height: 800 } });
const page = await browser.newPage();
page.setDefaultTimeout(60_000);
const text = async () => `${await page.title()} ${await page.evaluate(() => document.body.innerText)}`;
const click = (label) => page.locator(`button ::-p-text(${label})`).click();
const steps = {
  click,
  address: () => page.url(),
  visit: (address) => page.goto(address).then(() => ""),
  shows: (wanted) => page.waitForFunction((wanted) => document.body.innerText.includes(wanted), {}, wanted).then(text),
  prompt: (words) => page.locator(".ProseMirror").click().then(() => page.keyboard.type(`${words}\n`)),
  async upload(file) {
    await (await page.waitForSelector("input[type=file]")).uploadFile(file);
    await steps.shows(file.split("/").pop());
  },
  undo: () => steps.prompt("/undo"),
};
try {
  // Kimi would fetch this list from the internet.
  await page.setRequestInterception(true);
  page.on("request", (request) => (request.url().includes("/catalog/") ? request.abort() : request.continue()));
  await page.goto(url);
  await click("Skip");
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [step, argument] = JSON.parse(line);
    console.log(JSON.stringify((await steps[step](argument)) ?? ""));
  }
} catch (error) {
  console.error(error, await text());
  process.exitCode = 1;
} finally {
  await page.screenshot({ path: screenshot });
  process.stdin.destroy();
  await browser.close();
}
