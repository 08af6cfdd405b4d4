// The site without a network, across releases, and when its download breaks. All of it is run in both browsers.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import type { Browser, Page } from "puppeteer-core";
import { until } from "./harness.ts";
import { checksum, type Host, openBrowser, texts, withHost } from "./hosted.ts";

const WORKER = "cinecoder-worker_loader.js";
const NEXT_ID = "the-next-release";
const NEXT_MARK = "// The next release's worker.";

interface Manifest {
  start_url: string;
  display: string;
  icons: { src: string; sizes: string }[];
}

function releaseOf(page: Page): Promise<string> {
  return page.$eval("meta[name=release]", (meta) => meta.content);
}

function fetched(page: Page, path: string): Promise<string> {
  return page.evaluate((path) => fetch(path).then((file) => file.text()), path);
}

/** Waits until the page's own release is stored, is the only one, and is in use. */
async function kept(page: Page, host: Host): Promise<void> {
  const name = `${host.url} ${await releaseOf(page)}`;
  await until(
    () =>
      page.evaluate(async () => {
        const { active, installing, waiting } = await navigator.serviceWorker.ready;
        const isSettled = active?.state === "activated" && !installing && !waiting;
        const names = await caches.keys();
        const isWhole = await caches.match("./", { cacheName: names[0] });
        return isSettled && isWhole ? names : [];
      }),
    (names) => String(names) === name,
  );
}

async function visit(page: Page, address: string): Promise<void> {
  await page.goto("about:blank");
  await page.goto(address);
  await page.waitForSelector(".picks h3");
}

/** Replaces the host's release by one with another worker. */
function publishNext(host: Host, oldId: string): void {
  const oldWorker = Buffer.from(host.text(WORKER));
  const worker = Buffer.from(`${oldWorker}\n${NEXT_MARK}`);
  host.files.set(WORKER, worker);
  for (const path of ["index.html", "service-worker.js"]) {
    const text = host.text(path).replace(oldId, NEXT_ID).replace(checksum(oldWorker), checksum(worker));
    host.files.set(path, Buffer.from(text));
  }
}

for (const name of ["chrome", "firefox"] as const) {
  describe(name, () => {
    let browser: Browser;
    before(async () => {
      browser = await openBrowser(name);
    });
    after(() => browser.close());

    test("after one visit it works offline, at any of its addresses", () =>
      withHost(browser, async (page, host) => {
        await visit(page, host.url);
        await kept(page, host);
        host.isOn = false;
        // Neither address has been visited, so the browser's own cache cannot answer.
        for (const address of ["?epochs=3", "index.html"]) await visit(page, host.url + address);
        await page.locator("button.tile").click();
        await page.waitForSelector(".picks .why ::-p-text(Because you liked)");
        assert.match(await fetched(page, "data/README.txt"), /Usage License/);
      }));

    test("a new release replaces the stored one as a whole", () =>
      withHost(browser, async (page, host) => {
        await visit(page, host.url);
        await kept(page, host);
        publishNext(host, await releaseOf(page));
        for (const isOn of [true, false]) {
          host.isOn = isOn;
          await visit(page, host.url);
          assert.equal(await releaseOf(page), NEXT_ID);
          assert((await fetched(page, WORKER)).includes(NEXT_MARK));
          await kept(page, host);
        }
      }));

    test("a release with a file of another is not stored", () =>
      withHost(browser, async (page, host) => {
        host.files.set(WORKER, Buffer.from(`${host.text(WORKER)}\n${NEXT_MARK}`));
        await visit(page, host.url);
        const outcome = await page.evaluate(async () => {
          const { installing } = await navigator.serviceWorker.register("service-worker.js");
          if (installing) await new Promise((resolve) => installing.addEventListener("statechange", resolve));
          return { state: installing?.state ?? "redundant", isStored: Boolean(await caches.match("./")) };
        });
        assert.deepEqual(outcome, { state: "redundant", isStored: false });
      }));

    for (const [part, file] of [
      ["wasm", /page.*\.wasm$/],
      ["script", /page.*\.js$/],
    ] as const) {
      test(`a cut download of the page's ${part} is reported, and Reload mends it`, () =>
        withHost(browser, async (page, host) => {
          host.cuts = (path) => file.test(path);
          await page.goto(host.url);
          await page.waitForSelector(".when-failed", { visible: true });
          assert.match(String(await texts(page, ".when-failed")), /could not start/);
          host.cuts = () => false;
          await Promise.all([page.waitForNavigation(), page.click(".when-failed button")]);
          await page.waitForSelector(".picks h3");
          assert.equal(await page.$("#starting"), null);
        }));
    }

    test("its manifest has what a phone needs to install it", () =>
      withHost(browser, async (page, host) => {
        await page.goto(host.url);
        const address = await page.$eval("link[rel=manifest]", (link) => link.href);
        const manifest: Manifest = JSON.parse(await fetched(page, address));
        assert.equal(new URL(manifest.start_url, address).href, host.url);
        assert.equal(manifest.display, "standalone");
        for (const size of ["192x192", "512x512"]) {
          const icon = manifest.icons.find((icon) => icon.sizes === size);
          assert(icon, size);
          const found = await page.evaluate(async (path) => {
            const image = await createImageBitmap(await (await fetch(path)).blob());
            return `${image.width}x${image.height}`;
          }, icon.src);
          assert.equal(found, size);
        }
      }));
  });
}
