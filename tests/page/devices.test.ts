// Training on each device, and carrying on when something fails.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import type { Page } from "playwright-core";
import {
  button,
  changes,
  curve,
  notice,
  rate,
  Site,
  show,
  type Tamper,
  titles,
  trained,
  until,
} from "./harness.ts";

let plain: Site;
let webgpu: Site;
before(async () => {
  plain = await Site.open();
  webgpu = await Site.open(["--enable-unsafe-webgpu"]);
  webgpu.cli("subsample", "--max-items", "300", "--users", "300", "--out", "few.bundle");
});
after(() => Promise.all([plain.close(), webgpu.close()]));

/** Small enough for an adapter that is only software. */
const TINY = "hidden=8&batch=64&epochs=4&rate=0.05";
const fewFilms: Tamper = (path, body) =>
  path.endsWith(".bundle") ? readFileSync(join(webgpu.scratch, "few.bundle")) : body;

async function learnsAndListens(page: Page, device: RegExp): Promise<void> {
  await until(
    () => page.locator("#epoch").textContent(),
    (epoch) => epoch === "4",
  );
  assert.match((await page.locator("#device").textContent()) ?? "", device);
  const loss = await curve(page.locator("#loss-chart .now"));
  assert(loss.length === 4 && loss[3] > loss[0], `the loss should fall: ${loss}`);
  assert.equal((await curve(page.locator("#quality-chart .now"))).length, 4);
  await button(page, "Use this model in Discover").click();
  await button(page, "Dismiss").click();
  await show(page, "Discover");
  const first = await changes(page, () => rate(page, ["shawshank", "toy story"], 5));
  const second = await changes(page, () => rate(page, ["pulp fiction", "the shining"], 5));
  assert(!first.includes("The Shawshank Redemption") && !second.includes("Pulp Fiction"));
  assert.equal(await page.locator(".notice").count(), 0);
}

test("it trains on WebGPU", () =>
  webgpu.visit({ query: `?device=gpu&${TINY}#lab`, tamper: fewFilms }, (page) =>
    learnsAndListens(page, /WebGPU/),
  ));

test("it trains on the CPU", () =>
  webgpu.visit({ query: `?device=cpu&${TINY}#lab`, tamper: fewFilms }, (page) =>
    learnsAndListens(page, /the CPU/),
  ));

/** Runs `script` in the worker before anything else. */
function inWorker(script: string): Tamper {
  return (path, body) => (path.endsWith("_loader.js") ? `${script}\n${body}` : body);
}

test("a long run times a slow adapter, and stays on the CPU", () => {
  const passForHardware = `Object.defineProperty(GPUAdapterInfo.prototype, "isFallbackAdapter", { get: () => false });
    const dispatch = GPUComputePassEncoder.prototype.dispatchWorkgroups;
    self.launches = 0;
    GPUComputePassEncoder.prototype.dispatchWorkgroups = function (...given) { self.launches++; dispatch.apply(this, given); };`;
  const query = "?hidden=8&batch=200&epochs=20000#lab";
  return webgpu.visit({ query, tamper: inWorker(passForHardware) }, async (page) => {
    const launches = () => page.workers()[0].evaluate<number>("self.launches");
    const passes = (epochs: number) =>
      until(
        () => page.locator("#epoch").textContent(),
        (epoch) => Number(epoch?.replaceAll(",", "")) > epochs,
      );
    await passes(10);
    const inTheRace = await launches();
    assert(inTheRace > 0, "the adapter was not timed");
    await passes(50);
    assert.equal(await launches(), inTheRace);
    assert.match((await page.locator("#device").textContent()) ?? "", /the CPU/);
  });
});

test("a GPU whose trial steps differ from the CPU's is not used", () => {
  const skipLaunches = `const dispatch = GPUComputePassEncoder.prototype.dispatchWorkgroups;
    let launchCount = 0;
    GPUComputePassEncoder.prototype.dispatchWorkgroups = function (...given) { if (++launchCount % 3) dispatch.apply(this, given); };`;
  const tamper: Tamper = (path, body) =>
    (path.endsWith(".bundle") ? fewFilms : inWorker(skipLaunches))(path, body);
  return webgpu.visit({ query: `?device=gpu&${TINY}#lab`, tamper }, async (page) => {
    await notice(page, "Resuming on the CPU from step 0");
    await page.locator("#device", { hasText: "the CPU" }).waitFor();
    await page.locator("#epoch", { hasText: "4" }).waitFor();
  });
});

test("without WebGPU it says so and uses the CPU", () =>
  plain.visit({ query: "?device=gpu" }, async (page) => {
    await notice(page, "no GPU could be opened");
    await trained(page);
  }));

test("on plain HTTP it says why there is no WebGPU", () =>
  plain.visit({ host: "classroom.test", query: "#lab" }, async (page) => {
    await notice(page, "plain HTTP");
    await page.locator("#device", { hasText: "the CPU" }).waitFor();
  }));

async function recovers(page: Page, sabotage: string): Promise<void> {
  await rate(page, ["fargo"], 4);
  await page.workers()[0].evaluate(sabotage);
  await notice(page, "on the CPU");
  await page.locator(".status", { hasText: "CPU" }).waitFor();
  await rate(page, ["alien"], 5);
  await page
    .locator(".why", { hasText: /Alien and Fargo|Fargo and Alien/ })
    .first()
    .waitFor();
  assert.equal(await page.locator("#picks").textContent(), "For you");
  assert(!(await titles(page)).includes("Fargo"));
}

test("a lost device is replaced by the CPU", () => {
  const spy = `const request = GPUAdapter.prototype.requestDevice;
    GPUAdapter.prototype.requestDevice = async function (...given) { return (self.device = await request.apply(this, given)); };`;
  const tamper = inWorker(spy);
  const query = "?device=gpu&hidden=8&batch=200&epochs=200";
  return webgpu.visit({ query, tamper, noisy: true }, (page) => recovers(page, "self.device.destroy()"));
});

test("a crashed worker is replaced", () =>
  plain.visit({ noisy: true }, (page) => recovers(page, "setTimeout(() => { throw new Error('crash') })")));

test("without its data it says so, and serves the stored model", () => {
  let missing = false;
  const tamper: Tamper = (path, body) => (missing && path.endsWith(".bundle") ? null : body);
  return plain.visit({ tamper, noisy: true }, async (page) => {
    await trained(page);
    await rate(page, ["alien"], 5);
    missing = true;
    await page.reload();
    await notice(page, "films.bundle is missing");
    await page.locator(".why", { hasText: "Because you liked Alien" }).first().waitFor();
  });
});

test("with storage full it says so, and keeps ratings for the visit", () => {
  const script = `const full = () => { throw new DOMException("full", "QuotaExceededError"); };
    Storage.prototype.setItem = full; IDBObjectStore.prototype.put = full;`;
  return plain.visit({ script }, async (page) => {
    await rate(page, ["alien"], 5);
    await notice(page, "storage is full or blocked");
    await notice(page, "The model could not be stored");
    await page.locator(".why", { hasText: "Because you liked Alien" }).first().waitFor();
  });
});
