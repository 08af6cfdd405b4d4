// What the browser keeps for the visitor, and what an earlier release left there.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import type { Page } from "playwright-core";
import { button, rate, root, Site, show, type Tamper, titles, trained, until } from "./harness.ts";

let site: Site;
before(async () => {
  site = await Site.open();
});
after(() => site.close());

function fixture(name: string): string {
  return join(root, "tests/fixtures/v1", name);
}

/** Stores a visitor's own model just as release 0.1 did: a blob, in version 1 of the database. */
async function storeAsReleased(page: Page, slot: string, name: string): Promise<void> {
  const bytes = [...readFileSync(fixture(name))];
  await page.evaluate(
    ({ slot, name, bytes }) =>
      new Promise((resolve) => {
        const opening = indexedDB.open("cinecoder", 1);
        opening.onupgradeneeded = () => opening.result.createObjectStore("models");
        opening.onsuccess = () => {
          const transaction = opening.result.transaction("models", "readwrite");
          const file = { name, blob: new Blob([new Uint8Array(bytes)]) };
          transaction.objectStore("models").put({ file, site: undefined }, slot);
          transaction.oncomplete = () => resolve(opening.result.close());
        };
      }),
    { slot, name, bytes },
  );
}

/** The kind of thing that a slot's file is stored as, or nothing if the slot is empty. */
function storedAs(page: Page, slot: string): Promise<string | undefined> {
  return page.evaluate(
    (slot) =>
      new Promise<string | undefined>((resolve) => {
        const opening = indexedDB.open("cinecoder", 1);
        opening.onsuccess = () => {
          const reading = opening.result.transaction("models").objectStore("models").get(slot);
          reading.onsuccess = () => resolve(reading.result?.file.blob.constructor.name);
          opening.result.close();
        };
      }),
    slot,
  );
}

/** Keys and values as that release wrote them. */
const RELEASED_RATINGS: Record<string, string> = {
  "Film A (1990)|0":
    '{"entry":{"title":"Film A","year":1990,"imdb":null,"id":"0","stars":5.0},"unwanted":false,"at":1.0}',
  "Film B (1991)|1":
    '{"entry":{"title":"Film B","year":1991,"imdb":null,"id":"1","stars":null},"unwanted":false,"at":2.0}',
  "Film C (1992)|2":
    '{"entry":{"title":"Film C","year":1992,"imdb":null,"id":"2","stars":null},"unwanted":true,"at":3.0}',
  tt78748:
    '{"entry":{"title":"Alien","year":1979,"imdb":78748,"id":"1214","stars":4.5},"unwanted":false,"at":4.0}',
};

test("the ratings and the models that the first release stored open whole", () => {
  const tamper: Tamper = (path, body) =>
    path === "earlier.html" ? '<link rel="icon" href="icon.svg">' : body;
  return site.visit({ query: "earlier.html", tamper }, async (page) => {
    await storeAsReleased(page, "served", "fast.bin");
    await storeAsReleased(page, "stars", "ratings.bin");
    await page.evaluate((ratings) => {
      for (const [key, json] of Object.entries(ratings))
        localStorage.setItem(`cinecoder:1:rating:${key}`, json);
    }, RELEASED_RATINGS);

    await page.goto(page.url().replace("earlier.html", ""));
    await trained(page);
    writeFileSync(join(site.scratch, "mine.csv"), "Title,Year,Rating\nFilm A,1990,5\nFilm B,1991,\n");
    const said = site.cli("recommend", fixture("fast.bin"), "--history", "mine.csv", "-k", "13");
    const expected = (said.match(/Film [A-Z](?= \(\d{4}\))/g) ?? []).filter((title) => title !== "Film C");
    assert.deepEqual(await titles(page), expected.slice(0, 12));

    await show(page, "Your data");
    await page.getByText("Recommendations come from fast.bin").waitFor();
    assert.deepEqual(await page.locator(".rated li span").allInnerTexts(), [
      "the model knows nothing about it",
      "not interested",
      "watched",
      "",
    ]);
    const stars = await page
      .getByRole("slider")
      .evaluateAll((all) => all.map((one) => one.getAttribute("aria-valuenow")));
    assert.deepEqual(stars, ["4.5", "0", "0", "5"]);
    assert.equal(await page.locator(".notice").count(), 0);
  });
});

test("the filters that an earlier release stored are restored, and survive a reload", () => {
  const released =
    '{"allow":null,"deny":[],"genres":["Western"],"from_year":1960,"to_year":1969,"obscurity":0.5,"shared_genres":false,"keep_seen":null}';
  const script = `if (window.isSecureContext) localStorage["cinecoder:1:filter"] ??= ${JSON.stringify(released)};`;
  return site.visit({ script }, async (page) => {
    for (let visit = 0; visit < 2; visit++) {
      await page.locator(".picks .card").first().waitFor();
      assert.equal(await button(page, "Western").getAttribute("aria-pressed"), "true");
      assert.equal(await page.getByLabel(/^From\s*any/).inputValue(), "1960");
      assert.equal(await page.getByLabel(/^To/).inputValue(), "1969");
      assert.equal(await page.getByLabel("From popular to obscure").inputValue(), "0.5");
      for (const line of await page.locator(".picks .plate p").allTextContents()) assert.match(line, /^196/);
      assert.doesNotMatch(await page.evaluate(() => localStorage["cinecoder:1:filter"]), /deny/);
      await page.reload();
    }
  });
});

test("models are stored as bytes, and the browser is asked to keep what the visitor has made", () => {
  const script = "if (isSecureContext) StorageManager.prototype.persist = async () => (window.asked = true);";
  return site.visit({ script }, async (page) => {
    await trained(page);
    assert.equal(await until(() => storedAs(page, "served"), Boolean), "ArrayBuffer");
    assert.equal(await page.evaluate("window.asked"), undefined);
    await rate(page, ["alien"], 5);
    assert.equal(await page.evaluate("window.asked"), true);
    await show(page, "Your data");
    await page.getByText("Safari does after seven days").waitFor();
  });
});

test("the stars of one data set do not outlast it", () =>
  site.visit({ query: "#yours" }, async (page) => {
    await page.locator(".status", { hasText: "Ready" }).waitFor();
    await until(() => storedAs(page, "stars"), Boolean);
    await page.getByLabel("Open a data set").setInputFiles(join(root, "tests/inputs/pairs-only.csv"));
    await until(
      () => storedAs(page, "stars"),
      (kind) => kind === undefined,
    );
  }));

test("a phone refuses a file that would end its tab", () => {
  const userAgent = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Mobile/15E148 Safari/604.1";
  return site.visit({ context: { userAgent } }, async (page) => {
    const dataTransfer = await page.evaluateHandle(() => {
      const transfer = new DataTransfer();
      transfer.items.add(new File(new Array(190).fill(new Blob([new Uint8Array(1e6)])), "large.csv"));
      return transfer;
    });
    await page.dispatchEvent("main", "drop", { dataTransfer });
    await page.locator(".notice", { hasText: "is over 180 MB" }).waitFor();
  });
});
