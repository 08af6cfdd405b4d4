// The page's status and its notices say what is so, for as long as it is so.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import type { Page } from "playwright-core";
import { button, notice, rate, root, Site, STALL, show, type Tamper, trained } from "./harness.ts";

let site: Site;
before(async () => {
  site = await Site.open();
});
after(() => site.close());

function status(page: Page, words: string): Promise<void> {
  return page.locator(".status", { hasText: words }).waitFor();
}

/** Runs some code in each worker, before its own. */
function inWorker(code: string): Tamper {
  return (path, body) => (path.endsWith("_loader.js") ? `${code}\n${body}` : body);
}

test("a stalled bundle is given up, and the page says so", () => {
  const tamper: Tamper = (path, body) => (path.endsWith(".bundle") ? STALL : body);
  return site.visit({ tamper }, async (page) => {
    await notice(page, "films.bundle did not arrive");
    await status(page, "No model");
    await page.getByText("The catalogue could not be loaded").waitFor();
  });
});

test("ready-made models recommend before the bundle has come", () => {
  const models: Record<string, string> = {
    "data/model.safetensors": "fast.bin",
    "data/stars.safetensors": "ratings.bin",
  };
  const tamper: Tamper = (path, body) => {
    if (path in models) return readFileSync(join(root, "tests/fixtures/v1", models[path]));
    if (path.endsWith("site.json"))
      return JSON.stringify({ ...JSON.parse(`${body}`), model: true, stars: true });
    return path.endsWith(".bundle") ? STALL : body;
  };
  return site.visit({ tamper }, async (page) => {
    await trained(page);
    assert.equal(await page.locator(".status").textContent(), "Loading");
  });
});

test("it is not ready while it reads a file", () => {
  const slow = "File.prototype.arrayBuffer = () => new Promise(() => {});";
  return site.visit({ query: "#yours", tamper: inWorker(slow) }, async (page) => {
    await status(page, "Ready");
    await page.getByLabel("Open a data set").setInputFiles(join(root, "tests/inputs/clean.csv"));
    await status(page, "Reading your file");
  });
});

test("a worker that keeps failing is not called ready, nor said to have started again", () => {
  const crash = "addEventListener('message', () => { throw new Error('crash') });";
  return site.visit({ tamper: inWorker(crash), noisy: true }, async (page) => {
    await status(page, "Stopped");
    await button(page, "Reload").waitFor();
    assert.equal(await page.locator(".notice").count(), 1);
  });
});

test("ratings that could not be stored are not called safe beside Reload", () => {
  const script = `Storage.prototype.setItem = () => { throw new DOMException("full", "QuotaExceededError"); };`;
  const crash = "addEventListener('message', () => { throw new Error('crash') });";
  let isBroken = false;
  const tamper: Tamper = (path, body) => (isBroken ? inWorker(crash)(path, body) : body);
  return site.visit({ script, tamper, noisy: true }, async (page) => {
    await rate(page, ["alien"], 5);
    isBroken = true;
    await page.workers()[0].evaluate("setTimeout(() => { throw new Error('crash') })");
    await notice(page, "Export your ratings before you reload");
    assert.equal(await page.getByText("Your ratings are safe").count(), 0);
  });
});

test("a worker of the first release is refused, and a reload mends that", () => {
  let isCached = true;
  const tamper: Tamper = (path, body) =>
    isCached && path.endsWith("_loader.js") ? 'postMessage({ Ready: { version: "0.1.0" } });' : body;
  return site.visit({ tamper }, async (page) => {
    await notice(page, "This site has been updated");
    isCached = false;
    await button(page, "Reload").click();
    await page.locator(".picks .card").first().waitFor();
  });
});

test("a notice goes once the visitor has moved on", () =>
  site.visit({ query: "#yours" }, async (page) => {
    const open = (name: string): Promise<void> =>
      page.getByLabel("Import ratings").setInputFiles(join(root, "tests/inputs", name));
    for (const moveOn of [() => open("imdb-ratings.csv"), () => show(page, "Discover")]) {
      await open("clean.csv");
      await notice(page, "is not one person's ratings");
      await moveOn();
      await page.locator(".notice").waitFor({ state: "detached" });
    }
  }));
