// The main path in Firefox: train, tap, search, import, come back, and watch the Lab.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import type { Browser, Page } from "puppeteer-core";
import { root, until } from "./harness.ts";
import { openBrowser, texts, withHost } from "./hosted.ts";

let firefox: Browser;
before(async () => {
  firefox = await openBrowser("firefox");
});
after(() => firefox.close());

async function list(page: Page): Promise<string> {
  return String(await texts(page, ".picks h3"));
}

/** Does something, and gives the list once that has changed it. */
async function changes(page: Page, act: () => Promise<void>): Promise<string> {
  const before = await list(page);
  await act();
  return until(
    () => list(page),
    (after) => after !== before && after !== "",
  );
}

async function show(page: Page, view: string): Promise<void> {
  await page.locator(`nav a[href="#${view}"]`).click();
  await page.waitForSelector(`nav a[href="#${view}"][aria-current]`);
}

async function likeBySearch(page: Page, typed: string): Promise<void> {
  await page.type("input[role=combobox]", typed);
  await page.keyboard.press("Enter");
  const stars = await page.waitForSelector("dialog[open] [role=slider]");
  await stars?.press("5");
  await page.keyboard.press("Escape");
  await page.waitForSelector("dialog[open]", { hidden: true });
}

async function importRatings(page: Page): Promise<void> {
  await show(page, "yours");
  const input = await page.waitForSelector("label:has(input[type=file])::-p-text(Import ratings)");
  const chooser = await input?.$("input");
  await chooser?.uploadFile(join(root, "tests/inputs/letterboxd-ratings.csv"));
  await page.waitForSelector("::-p-text(6 matched)");
  await show(page, "discover");
}

function watchForFaults(page: Page): string[] {
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  return faults;
}

test("Discover trains, follows taps, searches and imports, and remembers it all", () =>
  withHost(firefox, async (page, host) => {
    const faults = watchForFaults(page);
    await page.goto(host.url);
    // The model of stars is trained last.
    await page.waitForSelector(".picks .predicted b");
    await changes(page, () => page.locator("button.tile").click());
    await page.waitForSelector(".picks .why ::-p-text(Because you liked)");
    await changes(page, () => likeBySearch(page, "the shining"));
    const last = await changes(page, () => importRatings(page));

    await page.reload();
    await until(
      () => list(page),
      (remembered) => remembered === last,
    );
    assert.deepEqual(faults, []);
  }));

test("the Lab trains, and draws its curve and its map", () =>
  withHost(firefox, async (page, host) => {
    const faults = watchForFaults(page);
    await page.goto(`${host.url}?epochs=5#lab`);
    await until(
      () => texts(page, "#epoch"),
      ([epoch]) => Number(epoch) === 5,
    );
    await page.waitForSelector("#loss-chart path");
    await page.waitForSelector(".map text");
    assert.deepEqual(faults, []);
  }));
