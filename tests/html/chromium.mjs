// Lets chromium.py drive Chromium: each line of input is a call on Playwright's page, and
// each line of output is its result, with the problems that the page has had since the last one.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const browser = await chromium.launch({
    executablePath: process.argv[2],
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND"],
});
const problems = [];
let page;

async function open(url, colorScheme) {
    await page?.close();
    page = await browser.newPage({ viewport: { width: 1300, height: 750 }, colorScheme });
    page.on("console", (message) => problems.push(`console: ${message.text()}`));
    page.on("pageerror", (error) => problems.push(`error: ${error.stack}`));
    page.on("request", (request) =>
        request.url() === url.split("#")[0] || problems.push(`request: ${request.url()}`));
    page.on("dialog", (dialog) => {
        problems.push(`dialog: ${dialog.message()}`);
        return dialog.dismiss();
    });
    await page.goto(url);
    await page.evaluate(() =>
        new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
}

// The markup of another tool's page, once `selector` matches. That page may log what it likes.
async function markup(url, selector) {
    const other = await browser.newPage({ viewport: { width: 1300, height: 900 } });
    await other.goto(url);
    await other.waitForSelector(selector, { state: "attached" });
    return other.content();
}

function call(name, values) {
    if (name === "open")
        return open(...values);
    if (name === "markup")
        return markup(...values);
    const [first, second] = name.split(".");
    return second ? page[first][second](...values) : page[first](...values);
}

for await (const line of createInterface({ input: process.stdin })) {
    const [name, ...values] = JSON.parse(line);
    const result = await call(name, values).catch((error) => void problems.push(error.message));
    console.log(JSON.stringify({ result, problems: problems.splice(0) }));
}
await browser.close();
