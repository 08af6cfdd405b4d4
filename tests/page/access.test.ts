// Every view, light and dark, wide and narrow. Set SCREENSHOTS to a folder to keep a picture of each.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import axe from "axe-core";
import type { Page } from "playwright-core";
import { button, find, root, Site, show, trained } from "./harness.ts";

let site: Site;
before(async () => {
  site = await Site.open();
});
after(() => site.close());

async function check(page: Page, view: string): Promise<void> {
  await page.evaluate(axe.source);
  for (const [width, colorScheme] of [
    [1280, "light"],
    [1280, "dark"],
    [360, "light"],
    [360, "dark"],
  ] as const) {
    await page.setViewportSize({ width, height: 900 });
    await page.emulateMedia({ colorScheme });
    const name = `${view}-${width}-${colorScheme}`;
    const { violations } = (await page.evaluate("axe.run()")) as axe.AxeResults;
    const serious = violations.filter((found) => found.impact === "serious" || found.impact === "critical");
    assert.deepEqual(
      serious.map((found) => `${found.id}: ${found.nodes[0].html}`),
      [],
      name,
    );
    assert(
      await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
      `${name} scrolls sideways`,
    );
    const folder = process.env.SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: view !== "dialog" });
  }
}

test("no view has a serious violation or overflows", () =>
  site.visit({}, async (page) => {
    await trained(page);
    for (const place of [0, 2, 5]) await page.locator(".starters button.tile").nth(place).press("Enter");
    await page.getByRole("button", { name: "Close" }).press("Enter");
    await page.getByRole("heading", { name: "For you" }).waitFor();
    await check(page, "discover");
    await button(page.locator(".picks .card").first(), "Want to watch").click();
    await button(page, "Watchlist").click();
    await page.getByRole("heading", { name: "Your watchlist" }).waitFor();
    await check(page, "watchlist");
    const theirs = join(root, "tests/inputs/letterboxd-ratings.csv");
    await page.getByLabel("Add a friend's ratings").setInputFiles(theirs);
    await page.getByRole("heading", { name: "For the two of you" }).waitFor();
    await check(page, "together");
    await find(page, "spirited away");
    await check(page, "dialog");
    await page.keyboard.press("Escape");
    await show(page, "Lab");
    await page.locator(".map .visitor").waitFor();
    await check(page, "lab");
    await show(page, "Your data");
    await page.getByLabel("Import ratings").setInputFiles(join(root, "tests/inputs/letterboxd-ratings.csv"));
    await page.getByText("6 matched").waitFor();
    await check(page, "yours");
  }));

test("Tab reaches every control, and reduced motion leaves nothing moving", () =>
  site.visit({}, async (page) => {
    await trained(page);
    for (const view of ["Lab", "Your data", "Discover"]) {
      await show(page, view);
      const controls = page.locator(
        ":is(a[href], button:enabled, input:enabled, select, [role=slider]):visible",
      );
      await page.locator(".brand").focus();
      await page.evaluate(
        "window.reached = new Set([document.activeElement]); addEventListener('focusin', (e) => reached.add(e.target))",
      );
      for (let presses = (await controls.count()) + 8; presses > 0; presses--)
        await page.keyboard.press("Tab");
      const missed = await controls.evaluateAll((all) =>
        all.filter((one) => !Reflect.get(window, "reached").has(one)).map((one) => one.outerHTML),
      );
      assert.deepEqual(missed, []);
      const timings = await page
        .locator("*")
        .evaluateAll((all) =>
          all
            .map((one) => getComputedStyle(one))
            .map((style) => `${style.transitionDuration} ${style.animationName} ${style.scrollBehavior}`),
        );
      assert.deepEqual([...new Set(timings)], ["0s none auto"]);
    }
  }));
