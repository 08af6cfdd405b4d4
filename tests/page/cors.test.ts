// A shop's page on another port calls `cinecoder serve` from Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before, type TestContext, test } from "node:test";
import { type Browser, chromium, type Page } from "playwright-core";

const PROGRAM = process.env.CINECODER ?? join(import.meta.dirname, "../../target/release/cinecoder");
const USER_SECRET = "pepper";

const directory = mkdtempSync(join(tmpdir(), "cinecoder-"));
const shop = createServer((_, response) => response.end("<!doctype html><title>Shop</title>"));
let shopOrigin: string;
let browser: Browser;
let page: Page;

before(async () => {
  writeFileSync(join(directory, "orders.csv"), "user,item\nann,tea\nann,milk\nbo,tea\ncy,milk\ncy,jam\n");
  execFileSync(PROGRAM, ["train", "orders.csv", "--out", "model"], { cwd: directory, stdio: "pipe" });
  await once(shop.listen(0, "127.0.0.1"), "listening");
  shopOrigin = `http://127.0.0.1:${(shop.address() as AddressInfo).port}`;

  const executablePath = process.env.CHROMIUM;
  assert(executablePath, "set CHROMIUM to the browser's path, or run `cargo xtask test`");
  const args = ["--disable-quic", "--disable-background-networking", "--no-proxy-server"];
  browser = await chromium.launch({ executablePath, args });
  page = await browser.newPage();
  await page.goto(shopOrigin);
});

after(async () => {
  await browser?.close();
  shop.close();
  rmSync(directory, { recursive: true });
});

/** Starts a server for the duration of a test, and returns the URL of its `/recommend`. */
async function startServer(context: TestContext, flags: string[], token = ""): Promise<string> {
  const env = { ...process.env, CINECODER_TOKEN: token, CINECODER_USER_SECRET: USER_SECRET };
  const args = ["serve", "model", "--history", "orders.csv", "--port", "0", ...flags];
  const server = spawn(PROGRAM, args, { cwd: directory, env });
  const exited = once(server, "exit");
  context.after(() => server.kill() && exited);
  for await (const line of createInterface(server.stderr)) {
    if (line.startsWith("Listening on ")) return `${line.slice("Listening on ".length)}/recommend`;
  }
  assert.fail("the server exited before it listened");
}

/** What the page can read of a request: its first item, its error status, or "blocked". */
function postFromPage(url: string, body: object, type = "application/json"): Promise<string | number> {
  const init = { method: "POST", headers: { "Content-Type": type }, body: JSON.stringify(body) };
  return page.evaluate(
    async (request) => {
      const response = await fetch(request.url, request.init).catch(() => null);
      if (response === null) return "blocked";
      return response.ok ? (await response.json()).items[0].item : response.status;
    },
    { url, init },
  );
}

function signUser(user: string): string {
  return createHmac("sha256", USER_SECRET).update(user).digest("hex");
}

test("a page that --cors names gets a list, and only its own user's", async (context) => {
  const url = await startServer(context, ["--cors", shopOrigin]);
  assert.equal(await postFromPage(url, { history: ["tea", "jam"] }), "milk");
  assert.equal(await postFromPage(url, { user: "ann", user_signature: signUser("ann") }), "jam");
  assert.equal(await postFromPage(url, { user: "cy", user_signature: signUser("ann") }), 403);
  assert.equal(await postFromPage(url, { user: "cy" }), 403);
});

test("a page needs no token for its own user", async (context) => {
  const url = await startServer(context, ["--cors", shopOrigin], "sesame");
  assert.equal(await postFromPage(url, { user: "ann", user_signature: signUser("ann") }), "jam");
  assert.equal(await postFromPage(url, { user: "cy", user_signature: signUser("ann") }), 401);
});

test("any other page is blocked, with or without a preflight", async (context) => {
  for (const flags of [[], ["--cors", "https://shop.example"]]) {
    const url = await startServer(context, flags);
    for (const type of ["application/json", "text/plain"]) {
      assert.equal(await postFromPage(url, { history: ["tea"] }, type), "blocked");
    }
  }
});
