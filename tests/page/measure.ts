// A benchmark, not a test: the page's sizes and times on the CPU path, with an empty cache.
// Given a CSV file, it also times the `paper` step on that.

import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import type { Page } from "playwright-core";
import { button, notice, root, Site, show, trained } from "./harness.ts";

interface Probe {
  usable: number;
  trained: number;
  stars: number;
  longest: number;
  reranks: number[];
}

const script = `const probe = (window.probe = { longest: 0, reranks: [] });
  let clicked, busy;
  const list = () => [...document.querySelectorAll(".picks .why")].map((why) => why.textContent).join();
  addEventListener("click", (event) => { if (event.target.closest(".tile")) clicked = [event.timeStamp, list()]; }, true);
  new MutationObserver(() => {
    if (document.querySelector("button.tile") && document.querySelector(".picks .card")) probe.usable ??= performance.now();
    if (document.querySelector(".status.busy")) busy = true; else if (busy) probe.trained ??= performance.now();
    if (document.querySelector(".predicted b")) probe.stars ??= performance.now();
    if (clicked && clicked[1] !== list()) { probe.reranks.push(performance.now() - clicked[0]); clicked = undefined; }
  }).observe(document, { subtree: true, childList: true, characterData: true, attributes: true });
  new PerformanceObserver((tasks) => {
    for (const task of tasks.getEntries()) if (task.startTime > probe.usable) probe.longest = Math.max(probe.longest, task.duration);
  }).observe({ type: "longtask" });`;

function gzipped(test: RegExp): number {
  const names = readdirSync(join(root, "dist"), { recursive: true, encoding: "utf8" }).filter((name) =>
    test.test(name),
  );
  const files = names.map((name) => join(root, "dist", name)).filter((path) => statSync(path).isFile());
  return Math.round(files.reduce((sum, path) => sum + gzipSync(readFileSync(path)).length, 0) / 1000);
}

function probe(page: Page): Promise<Probe> {
  return page.evaluate("probe");
}

async function reranks(page: Page): Promise<string> {
  await page.evaluate("probe.reranks = []");
  for (let place = 0; place < 12; place++) {
    await page.locator("button.tile").nth(place).click();
    await page.waitForTimeout(150);
  }
  const times = (await probe(page)).reranks.sort((a, b) => a - b).map(Math.round);
  return `median ${times[times.length >> 1]}, most ${times.at(-1)}`;
}

async function pace(page: Page): Promise<string> {
  // Another view, so that the Lab's pictures do not share the processor.
  await show(page, "Your data");
  await page.waitForTimeout(12_000);
  await show(page, "Lab");
  await page.waitForTimeout(2000);
  const [time, batch] = ["#pace", "#sampling .summary"].map((part) => page.locator(part).textContent());
  return `${await time}: ${await batch}`;
}

const site = await Site.open();
const figures: Record<string, unknown> = { "page's own KB": gzipped(/^index|page/), "all KB": gzipped(/./) };
await site.visit({ script }, async (page) => {
  await page.waitForFunction("probe.stars", null, { polling: 500 });
  await trained(page);
  const first = await probe(page);
  Object.assign(figures, {
    "usable ms": Math.round(first.usable),
    "trained ms": Math.round(first.trained),
    "stars ms": Math.round(first.stars),
  });
  figures["re-rank ms"] = await reranks(page);
});
await site.visit({ script, query: "?epochs=200" }, async (page) => {
  await page.locator("button.tile").first().waitFor();
  figures["re-rank ms, in training"] = await reranks(page);
  figures["longest task over 50 ms, Discover"] = (await probe(page)).longest;
  await show(page, "Lab");
  await page.waitForTimeout(6000);
  figures["longest task over 50 ms, Lab too"] = (await probe(page)).longest;
});
await site.visit({ query: "?preset=paper&batch=32#lab" }, async (page) => {
  await button(page, "Pause").waitFor();
  figures["paper step, batch 32"] = await pace(page);
  if (!process.argv[2]) return;
  await show(page, "Your data");
  await page.getByLabel("Open a data set").setInputFiles(process.argv[2]);
  await notice(page, "Training on");
  await show(page, "Lab");
  await page.waitForTimeout(3000);
  await page.getByLabel("Recipe").selectOption("paper");
  figures["paper step, given data"] = await pace(page);
});
console.log(figures);
await site.close();
