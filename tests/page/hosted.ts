// A host that behaves as GitHub Pages does and can be switched off, and both browsers through Puppeteer,
// which can drive Debian's Firefox where Playwright cannot.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join, relative, sep } from "node:path";
import { type Browser, launch, type Page } from "puppeteer-core";
import { root, TYPES } from "./harness.ts";

const BASE = "/some/where/";
/** Milliseconds before a wait counts as a hang. */
const PATIENCE = 180_000;

export type BrowserName = "chrome" | "firefox";

export function checksum(body: Buffer): string {
  return `sha256-${createHash("sha256").update(body).digest("base64")}`;
}

function readSite(): Map<string, Buffer> {
  const folder = join(root, "dist");
  const files = new Map<string, Buffer>();
  for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    if (entry.isFile()) files.set(relative(folder, path).replaceAll(sep, "/"), readFileSync(path));
  }
  return files;
}

export class Host {
  /** What it serves, by path. A test may change that. */
  readonly files: Map<string, Buffer> = readSite();
  /** Whether a file's connection breaks halfway. */
  cuts: (path: string) => boolean = () => false;
  isOn = true;

  readonly server: Server = createServer((request, response) => this.answer(request, response));

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}${BASE}`;
  }

  text(path: string): string {
    return String(this.files.get(path));
  }

  private answer(request: IncomingMessage, response: ServerResponse): void {
    const path = new URL(request.url ?? "", this.url).pathname.slice(BASE.length) || "index.html";
    const body = this.files.get(path);
    if (!this.isOn) {
      response.destroy();
      return;
    }
    if (!body) {
      response.writeHead(404).end();
      return;
    }
    response.writeHead(200, {
      "content-type": TYPES[extname(path)] ?? "text/plain",
      "content-length": body.length,
      // The browser's own cache then keeps old files, which must not be mixed with new ones.
      "cache-control": "max-age=600",
    });
    if (this.cuts(path)) response.write(body.subarray(0, body.length >> 1), () => response.destroy());
    else response.end(body);
  }
}

export function openBrowser(browser: BrowserName): Promise<Browser> {
  const variable = browser === "chrome" ? "CHROMIUM" : "FIREFOX";
  const executablePath = process.env[variable];
  assert(executablePath, `set ${variable} to the browser's path, or run \`cargo xtask test\``);
  // As root, which CI may be, Chromium does not start with its sandbox. Playwright passes the same flag.
  const args = browser === "chrome" ? ["--no-sandbox", "--no-proxy-server", "--disable-quic"] : [];
  return launch({ browser, executablePath, args, defaultViewport: { width: 1280, height: 900 } });
}

/** A tab, and a host that the browser has never visited. */
export async function withHost(
  browser: Browser,
  act: (page: Page, host: Host) => Promise<void>,
): Promise<void> {
  const host = new Host();
  await new Promise<void>((resolve) => host.server.listen(0, "127.0.0.1", resolve));
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE);
  try {
    await act(page, host);
  } finally {
    await page.close();
    host.server.close();
    host.server.closeAllConnections();
  }
}

export function texts(page: Page, selector: string): Promise<string[]> {
  return page.$$eval(selector, (all) => all.map((element) => element.textContent));
}
