// Rating films, and the list that follows.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import type { Page } from "playwright-core";
import { button, changes, find, rate, Site, settled, show, titles, trained, until } from "./harness.ts";

let site: Site;
before(async () => {
  site = await Site.open();
});
after(() => site.close());

const CHILDREN = ["toy story", "aladdin 1992", "finding nemo"];
const HORROR = ["the shining", "halloween 1978", "the exorcist"];

async function ofKind(page: Page, genres: RegExp, among: number): Promise<number> {
  await settled(page);
  const cards = await page
    .locator(".picks .card")
    .evaluateAll((all) => all.map((card) => card.dataset.genres ?? ""));
  return cards.slice(0, among).filter((card) => genres.test(card)).length;
}

async function forget(page: Page): Promise<void> {
  await show(page, "Your data");
  await button(page, "Remove all").click();
  await show(page, "Discover");
}

test("liking three of a kind gives mostly that kind, and disliking pushes it down", () =>
  site.visit({}, async (page) => {
    await trained(page);
    await rate(page, CHILDREN, 5);
    assert((await ofKind(page, /Animation|Children/, 10)) > 5, String(await titles(page)));
    await forget(page);
    await rate(page, HORROR, 5);
    assert((await ofKind(page, /Horror/, 10)) > 5, String(await titles(page)));
    await rate(page, CHILDREN, 5);
    await button(page, "Show more").click();
    const before = await ofKind(page, /Animation/, 24);
    await rate(page, ["lion king", "shrek", "monsters inc", "beauty and the beast 1991"], 1);
    assert((await ofKind(page, /Animation/, 24)) < before);
  }));

test("one tap makes the list personal, even during training", () =>
  site.visit({ query: "?epochs=200" }, async (page) => {
    const tile = page.locator(".starters button.tile").first();
    await tile.click();
    await page
      .locator(".why", { hasText: `Because you liked ${await tile.locator("strong").textContent()}` })
      .first()
      .waitFor();
    assert.match((await page.locator(".status").textContent()) ?? "", /Training/);
    assert.equal(await tile.getAttribute("aria-pressed"), "true");
    const kinds = await page
      .locator(".starters button.tile")
      .evaluateAll((all) => all.map((one) => one.className));
    assert(new Set(kinds).size >= 8);
    await page.locator(".following button.tile").first().waitFor();
  }));

test("cards rate in halves, hide, undo, and lead to similar films", () =>
  site.visit({}, async (page) => {
    await trained(page);
    await page.getByText("ends in 2016").waitFor();
    const card = page.locator(".picks .card").first();
    const [first] = await titles(page);
    for (const mark of ["Watched", "Not interested"]) {
      assert(!(await changes(page, () => button(card, mark).click())).includes(first));
      assert.equal((await changes(page, () => button(page, "Undo").click()))[0], first);
    }
    await changes(page, () => card.getByRole("slider").click({ position: { x: 92, y: 14 } }));
    await page.getByText(`Gave ${first} 3.5 of 5`).waitFor();
    const stars = card.getByRole("slider");
    await page.mouse.move(0, 0);
    await changes(page, async () => {
      for (const key of ["ArrowRight", "ArrowRight", "ArrowRight", "Enter"]) await stars.press(key);
    });
    await page.getByText("1.5 of 5").waitFor();
    assert(await stars.evaluate((element) => element === document.activeElement));

    const dialog = await find(page, "the godfater");
    assert.equal(
      await dialog.getByRole("link", { name: "IMDb" }).getAttribute("href"),
      "https://www.imdb.com/title/tt0068646/",
    );
    await dialog.getByRole("button", { name: "The Godfather: Part II 1974" }).click();
    await dialog.getByRole("heading", { name: "The Godfather: Part II" }).waitFor();
  }));

test("a film opens and stays open though the last one's closing is announced late", () => {
  // Browsers send `close` with the next frame, which on a busy machine may be a second away.
  const script = `addEventListener("close", (event) => event.isTrusted && event.stopPropagation(), true)`;
  return site.visit({ script }, async (page) => {
    await rate(page, ["alien"], 5);
    const dialog = await find(page, "fargo");
    await dialog.dispatchEvent("close", { bubbles: false });
    await dialog.getByRole("slider").press("4");
    await page.getByText("Gave Fargo 4 of 5").waitFor();
  });
});

test("search forgives, and a film that nobody liked counts by its genres", () =>
  site.visit({}, async (page) => {
    const box = page.getByRole("combobox", { name: "Search for a film" });
    for (const [typed, title] of [
      ["matirx", "The Matrix"],
      ["amelié", "Amelie"],
    ]) {
      await box.fill(typed);
      await page.getByRole("option", { selected: true }).getByText(title, { exact: true }).waitFor();
    }
    await box.press("ArrowDown");
    await box.fill("parasite 2019");
    await page.getByText("No such film here. The catalogue ends in 2016.").waitFor();
    await trained(page);
    await rate(page, ["police academy 3"], 5);
    await page.getByRole("heading", { name: "For you" }).waitFor();
  }));

test("filters narrow the list and the dial changes it", () =>
  site.visit({}, async (page) => {
    await trained(page);
    await rate(page, HORROR, 5);
    await changes(page, () => page.getByLabel("From popular to obscure").fill("1"));
    await button(page, "Western").click();
    await page.getByLabel(/^From\s*any/).selectOption("1960");
    await page.getByLabel(/^To/).selectOption("1969");
    assert.equal(await ofKind(page, /Western/, 12), 12);
    assert((await page.locator(".picks .plate p").allTextContents()).every((line) => line.startsWith("196")));

    await page.reload();
    assert.equal(await ofKind(page, /Western/, 12), 12);
    assert.equal(await page.getByLabel("From popular to obscure").inputValue(), "1");
    await page.getByLabel(/^From\s*any/).selectOption("1990");
    await button(page, "Allow any year").click();
    assert.equal(await ofKind(page, /Western/, 12), 12);
  }));

test("ratings and models survive a reload, and two tabs lose nothing", () =>
  site.visit({}, async (page) => {
    await trained(page);
    const other = await page.context().newPage();
    await other.goto(page.url());
    await rate(page, ["alien"], 5);
    await rate(other, ["clueless"], 4);
    await rate(page, ["heat 1995"], 2);
    for (const tab of [other, page]) {
      await show(tab, "Your data");
      await tab.getByRole("heading", { name: "3 films" }).waitFor();
    }
    await show(page, "Discover");
    await settled(page);
    const list = await titles(page);
    await page.reload();
    await trained(page);
    await until(
      () => titles(page),
      (again) => String(again) === String(list),
    );
    await show(page, "Lab");
    assert.equal(await page.locator("#step").textContent(), "0");
    assert(!page.url().includes("lien"));
  }));

test("late news from another tab does not undo a newer rating", () =>
  site.visit({}, async (page) => {
    await rate(page, ["alien"], 2);
    const [[key, newValue]] = await page.evaluate(() => Object.entries(localStorage));
    await rate(page, ["alien"], 5);
    await page.evaluate((news) => dispatchEvent(new StorageEvent("storage", news)), { key, newValue });
    assert.equal(await (await find(page, "alien")).getByRole("slider").getAttribute("aria-valuenow"), "5");
  }));

test("no slip of a finger, and no undo in another tab, loses or adds a rating", () =>
  site.visit({}, async (page) => {
    await trained(page);
    const stored = (): Promise<string[]> => page.evaluate(() => Object.values(localStorage));
    await button(page.locator(".picks .card").first(), "Not interested").dblclick({ delay: 150 });
    const stars = page.locator(".picks .card").first().getByRole("slider");
    await stars.dispatchEvent("keydown", { key: "5", repeat: true });
    await settled(page);
    assert.equal((await stored()).length, 1);
    await button(page.locator(".picks .card").first(), "Watched").focus();
    await changes(page, () => page.keyboard.down("Enter"));
    await page.keyboard.down("Enter");
    await page.keyboard.up("Enter");
    await settled(page);
    assert.equal((await stored()).length, 2);

    const other = await page.context().newPage();
    await other.goto(page.url());
    await rate(page, ["alien"], 2);
    await rate(other, ["alien"], 5);
    const dialog = await find(page, "alien");
    await until(
      () => dialog.getByRole("slider").getAttribute("aria-valuenow"),
      (given) => given === "5",
    );
    assert(await button(dialog, "Watched").isDisabled());
    await page.keyboard.press("Escape");
    await page.keyboard.press("Control+z");
    await page.getByText("but for what another tab has changed").waitFor();
    assert((await stored()).some((rating) => /"Alien".*"stars":5/.test(rating)));
  }));

test("a list that is not yet personal says why, and its dial waits", () =>
  site.visit({}, async (page) => {
    await page.getByRole("heading", { name: "Popular, until you rate something" }).waitFor();
    assert.match((await page.locator(".picks .why").first().textContent()) ?? "", /^Liked by \d+ people/);
    await rate(page, ["alien"], 3);
    await page.getByRole("heading", { name: "Popular, until you like something" }).waitFor();
    assert(await page.getByLabel("From popular to obscure").isDisabled());
  }));

test("the dialog marks similar films that are on the watchlist, has an Undo, and closes on Back", () =>
  site.visit({}, async (page) => {
    await trained(page);
    await button(await find(page, "godfather part ii"), "Want to watch").click();
    await page.keyboard.press("Escape");
    await page.getByRole("dialog").waitFor({ state: "hidden" });
    const address = page.url();
    const dialog = await find(page, "the godfather 1972");
    await dialog.locator(".tile", { hasText: "Part II" }).getByText("on your watchlist").waitFor();
    await dialog.getByRole("slider").press("4");
    await button(dialog, "Undo").click();
    await dialog.locator("[role=slider][aria-valuenow='0']").waitFor();
    await page.goBack();
    await dialog.waitFor({ state: "hidden" });
    assert.equal(page.url(), address);
  }));

test("the list and its undo are a few keys from the search, and the toast goes", () =>
  site.visit({}, async (page) => {
    await trained(page);
    const [first] = await titles(page);
    await page.getByRole("combobox", { name: "Search for a film" }).focus();
    await changes(page, async () => {
      for (const key of ["Tab", "Enter", "5"]) await page.keyboard.press(key);
    });
    await page.locator(".toast").waitFor({ state: "detached" });
    assert.equal((await changes(page, () => page.keyboard.press("Control+z")))[0], first);
  }));

test("no reason is clipped on a phone", () =>
  site.visit({ context: { viewport: { width: 360, height: 740 } } }, async (page) => {
    await trained(page);
    await rate(page, ["lord of the rings fellowship", "dr strangelove"], 5);
    await settled(page);
    const why = page.locator(".picks .why", { hasText: "Because" }).first();
    await why.scrollIntoViewIfNeeded();
    assert(await why.evaluate((line) => line.scrollHeight <= line.clientHeight + 1));
  }));

test("a film that is wanted moves to the watchlist, until it is rated", () =>
  site.visit({}, async (page) => {
    await trained(page);
    const card = page.locator(".picks .card").first();
    const [first] = await titles(page);
    assert(!(await changes(page, () => button(card, "Want to watch").click())).includes(first));
    assert.deepEqual(await changes(page, () => button(page, "Watchlist").click()), [first]);
    await card.getByRole("slider").press("4");
    await page.getByText("Your watchlist is empty").waitFor();
  }));
