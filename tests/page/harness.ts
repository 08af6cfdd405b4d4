// Serves `dist/` as a static host would, under a sub-path, and drives Chromium over it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Browser, type BrowserContextOptions, chromium, type Locator, type Page } from "playwright-core";

export const root: string = fileURLToPath(new URL("../..", import.meta.url));
const BASE = "/some/where/";
/** Milliseconds before a wait counts as a hang. A busy machine must not be taken for one. */
const PATIENCE = Number(process.env.PATIENCE ?? 180_000);
export const TYPES: Record<string, string> = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".png": "image/png",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
  ".webmanifest": "application/manifest+json",
};

/** In place of a body: the transfer starts, and never goes on. */
export const STALL: unique symbol = Symbol("stall");

/** Gives the body to serve in place of a file's own, or `null` for a 404. */
export type Tamper = (path: string, body: Buffer | null) => Buffer | string | null | typeof STALL;

export interface Visit {
  query?: string;
  host?: string;
  context?: BrowserContextOptions;
  tamper?: Tamper;
  /** Runs in the page before its own scripts. */
  script?: string;
  /** Console errors are part of what is being tested. */
  noisy?: boolean;
}

export class Site {
  readonly scratch: string = mkdtempSync(join(tmpdir(), "cinecoder-"));

  private readonly browser: Browser;

  private constructor(browser: Browser) {
    this.browser = browser;
  }

  static async open(flags: string[] = []): Promise<Site> {
    const executablePath = process.env.CHROMIUM;
    assert(executablePath, "set CHROMIUM to the browser's path, or run `cargo xtask test`");
    const quiet = ["--disable-quic", "--disable-background-networking", "--no-proxy-server"];
    const args = [...quiet, "--host-resolver-rules=MAP classroom.test 127.0.0.1", ...flags];
    return new Site(await chromium.launch({ executablePath, args }));
  }

  async close(): Promise<void> {
    await this.browser.close();
    rmSync(this.scratch, { recursive: true });
  }

  /** Runs the command line in the scratch folder. */
  cli(...args: string[]): string {
    const program = process.env.CINECODER ?? join(root, "target/release/cinecoder");
    return execFileSync(program, args, { cwd: this.scratch, encoding: "utf8", stdio: "pipe" });
  }

  /** A first visit. It fails on any console error, and on any request to another host. */
  async visit(options: Visit, act: (page: Page) => Promise<void>): Promise<void> {
    const server = createServer(async (request, response) => {
      const path = new URL(request.url ?? "", "http://localhost").pathname.slice(BASE.length) || "index.html";
      const file = request.url?.startsWith(BASE)
        ? await readFile(join(root, "dist", path)).catch(() => null)
        : null;
      const body = options.tamper ? options.tamper(path, file) : file;
      response.writeHead(body === null ? 404 : 200, { "content-type": TYPES[extname(path)] ?? "text/plain" });
      if (body === STALL) response.write("…".repeat(1000));
      else response.end(body);
    });
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
    const origin = `http://${options.host ?? "127.0.0.1"}:${(server.address() as AddressInfo).port}`;
    const context = await this.browser.newContext({
      viewport: { width: 1280, height: 900 },
      reducedMotion: "reduce",
      // Its stored copy of the site would answer in place of `tamper`.
      serviceWorkers: "block",
      ...options.context,
    });
    const faults: string[] = [];
    context.setDefaultTimeout(PATIENCE);
    context.on(
      "console",
      (message) => message.type() === "error" && !options.noisy && faults.push(message.text()),
    );
    context.on("weberror", (error) => !options.noisy && faults.push(String(error.error())));
    context.on("request", (request) => request.url().includes(origin) || faults.push(request.url()));
    try {
      await context.addInitScript(options.script ?? "");
      const page = await context.newPage();
      await page.goto(`${origin}${BASE}${options.query ?? ""}`);
      await act(page);
      assert.deepEqual(faults, []);
    } finally {
      await context.close();
      server.close();
      server.closeAllConnections();
    }
  }
}

export function button(within: Page | Locator, name: string): Locator {
  return within.getByRole("button", { name, exact: true });
}

/** Waits until `read` gives something that passes `test`, and gives that. */
export async function until<T>(read: () => Promise<T>, test: (value: T) => boolean): Promise<T> {
  for (const deadline = Date.now() + PATIENCE; ; ) {
    const value = await read();
    if (test(value)) return value;
    assert(Date.now() < deadline, `gave up waiting; last saw ${JSON.stringify(value)}`);
    await new Promise((resolve) => setTimeout(resolve, 40));
  }
}

/** Waits until both models are trained: the one of stars comes last. */
export async function trained(page: Page): Promise<void> {
  await page.locator(".picks .predicted b").first().waitFor();
}

export function titles(page: Page): Promise<string[]> {
  return page.locator(".picks h3").allTextContents();
}

/** Does something, and gives the list once that has changed it. */
export async function changes(page: Page, act: () => Promise<void>): Promise<string[]> {
  const before = String(await titles(page));
  await act();
  return until(
    () => titles(page),
    (after) => String(after) !== before,
  );
}

/** Searches for a film and opens it, by keyboard alone. */
export async function find(page: Page, typed: string): Promise<Locator> {
  await page.getByRole("combobox", { name: "Search for a film" }).fill(typed);
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor();
  return page.getByRole("dialog");
}

export async function rate(page: Page, films: string[], stars: number): Promise<void> {
  for (const film of films) {
    const dialog = await find(page, film);
    await dialog.getByRole("slider").press(String(stars));
    await page.keyboard.press("Escape");
    await dialog.waitFor({ state: "hidden" });
  }
}

/** Asks the worker something. It answers in order, so the list is then up to date. */
export async function settled(page: Page): Promise<void> {
  await (await find(page, "fargo")).press("Escape");
}

export async function show(page: Page, view: string): Promise<void> {
  await page.getByRole("navigation").getByRole("link", { name: view }).click();
  await page.locator(`nav [aria-current]:text-is("${view}")`).waitFor();
}

/** The heights of a curve's points. On screen, lower values are greater numbers. */
export async function curve(line: Locator): Promise<number[]> {
  const path = (await line.getAttribute("d")) ?? "";
  return [...path.matchAll(/ ([\d.]+)/g)].map((match) => Number(match[1]));
}

export async function notice(page: Page, words: string): Promise<void> {
  await page.locator(".notice", { hasText: words }).first().waitFor();
}
