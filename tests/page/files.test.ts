// Files in and out: ratings, data sets and models.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import type { Page } from "playwright-core";
import {
  button,
  find,
  notice,
  rate,
  root,
  Site,
  settled,
  show,
  type Tamper,
  titles,
  trained,
  until,
} from "./harness.ts";

let site: Site;
before(async () => {
  site = await Site.open();
});
after(() => site.close());

async function download(page: Page, name: string, to: string): Promise<string> {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  await file.saveAs(join(site.scratch, to));
  return readFileSync(join(site.scratch, to), "latin1");
}

test("exports from Letterboxd and IMDb match the right films", () =>
  site.visit({ query: "#yours" }, async (page) => {
    for (const [file, matches, misses] of [
      [
        "letterboxd-ratings.csv",
        "1196,4.0 1201,5.0 2571,4.5 293,1.5 47,4.0 4973,5.0",
        "Dune (2021),Parasite (2019),An Unfinished Short",
      ],
      ["imdb-ratings.csv", "2571,4.5 4973,5.0 6,2.5", "Pilot (2021)"],
    ]) {
      await page.getByLabel("Import ratings").setInputFiles(join(root, "tests/inputs", file));
      await until(
        () => page.locator(".imported li").allTextContents(),
        (missed) => String(missed) === misses,
      );
      const exported = await download(page, "Export ratings", "ratings.csv");
      assert.equal(
        exported
          .match(/\d+,\d\.\d$/gm)
          ?.sort()
          .join(" "),
        matches,
      );
      // What the catalogue lacks is kept too.
      assert(exported.includes(misses.split(" (")[0]));
      await button(page, "Remove all").click();
    }
    await page.getByLabel("Import ratings").setInputFiles(join(root, "tests/inputs/clean.csv"));
    await notice(page, "is not one person's ratings");
    await page.getByLabel("Open a data set").setInputFiles(join(root, "tests/inputs/bad-rating.csv"));

    await notice(page, "bad-rating.csv, line 6");
  }));

test("the command line gives the page's list from the page's model and ratings", () =>
  site.visit({}, async (page) => {
    await trained(page);
    await rate(page, ["alien", "amelie"], 5);
    await rate(page, ["titanic 1997"], 1);
    await settled(page);
    const list = await titles(page);
    await show(page, "Your data");
    await download(page, "Download the model", "page.safetensors");
    await download(page, "Export ratings", "mine.csv");
    assert((await download(page, "Export recommendations", "list.csv")).includes(list[0]));
    const said = site.cli("recommend", "page.safetensors", "--history", "mine.csv", "-k", "12");
    assert.deepEqual(
      said
        .trim()
        .split("\n")
        .map((line) => /\d+ {2}(.*) \(\d{4}\)/.exec(line)?.[1]),
      list,
    );
  }));

test("a dropped model recommends, shows titles as text, and outlives a reload", () => {
  const hostile = "<script>alert(1)</script><img src=x onerror=alert(1)>";
  writeFileSync(join(site.scratch, "titles.csv"), `item,title\n007,${hostile}\n7,Seven\nx1,Eight\nx2,Nine\n`);
  site.cli(
    "train",
    join(root, "tests/inputs/clean.csv"),
    "--items",
    "titles.csv",
    "--out",
    "own.safetensors",
  );
  return site.visit({}, async (page) => {
    const bytes = [...readFileSync(join(site.scratch, "own.safetensors"))];
    const dataTransfer = await page.evaluateHandle((bytes) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([new Uint8Array(bytes)], "own.safetensors"));
      return transfer;
    }, bytes);
    await page.dispatchEvent("main", "drop", { dataTransfer });
    await until(
      () => titles(page),
      (list) => list.includes(hostile),
    );
    assert.equal(await (await find(page, "script")).locator("h3").textContent(), hostile);
    assert.equal(await page.locator("body script, main img").count(), 0);
    await page.reload();
    await until(
      () => titles(page),
      (list) => list.includes(hostile),
    );
    await show(page, "Your data");
    page.once("dialog", (question) => question.accept());
    await button(page, "Back to the default").click();
    await page.getByText("Recommendations come from MovieLens").waitFor();
  });
});

test("it trains on a MovieLens zip, and subsamples a large file", () =>
  site.visit({ query: "#yours" }, async (page) => {
    const open = page.getByLabel("Open a data set");
    await open.setInputFiles(join(root, "crate/data/ml-latest-small.zip"));
    await page.getByText("Recommendations come from ml-latest-small.zip").waitFor();
    const rows = Array.from(
      { length: 1_600_000 },
      (_, at) => `${at >> 4},<script>${(at & 15) + ((at >> 4) % 9) * 16}`,
    );
    await open.setInputFiles({
      name: "large.csv",
      mimeType: "text/csv",
      buffer: Buffer.from(`user,item\n${rows.join("\n")}`),
    });
    await notice(page, "1,600,000 pairs by 100,000 people of 144 films, subsampled to 1,500,000");
    await show(page, "Lab");
    await page.locator(".map text", { hasText: "<script>" }).first().waitFor();
    assert.equal(await page.locator("body script").count(), 0);
  }));

test("a site may bring a bundle and a model of its own", () => {
  site.cli("subsample", "--users", "100", "--out", "few.bundle");
  site.cli("train", "--out", "site.safetensors");
  const own: Record<string, string> = {
    "data/films.bundle": "few.bundle",
    "data/model.safetensors": "site.safetensors",
  };
  const tamper: Tamper = (path, body) => {
    if (path in own) return readFileSync(join(site.scratch, own[path]));
    return path === "data/site.json" ? String(body).replace('"model":false', '"model":true') : body;
  };
  return site.visit({ query: "#yours", tamper }, async (page) => {
    await page.getByText("Recommendations come from this site's model").waitFor();
    await page.getByText("by 100 people").waitFor();
    await page.getByText("GroupLens Research").waitFor();
    const licence = page.getByRole("link", { name: "The data's licence" });
    const terms = await licence.evaluate((link: HTMLAnchorElement) =>
      fetch(link.href).then((file) => file.text()),
    );
    assert.match(terms, /Usage License/);
  });
});

test("an export keeps the watchlist and what was hidden, and Letterboxd's has neither", () =>
  site.visit({}, async (page) => {
    await rate(page, ["heat 1995"], 4);
    await button(await find(page, "fargo"), "Not interested").click();
    await page.keyboard.press("Escape");
    await show(page, "Your data");
    await page.getByLabel("Import ratings").setInputFiles(join(root, "tests/inputs/person/watchlist.csv"));
    await page.getByText("2 films to watch").waitFor();
    assert.doesNotMatch(await download(page, "Export for Letterboxd", "watched.csv"), /Fargo|Alien/);
    await download(page, "Export ratings", "all.csv");
    await button(page, "Remove all").click();
    await page.getByLabel("Import ratings").setInputFiles(join(site.scratch, "all.csv"));
    await page.getByRole("heading", { name: "4 films" }).waitFor();
    await page.locator(".rated li", { hasText: "Fargo" }).getByText("not interested").waitFor();
    await page.locator(".rated li", { hasText: "Alien" }).getByText("on your watchlist").waitFor();
  }));

test("a friend's export makes a list for two, and is not stored", () =>
  site.visit({}, async (page) => {
    await trained(page);
    await rate(page, ["toy story"], 5);
    const theirs = join(root, "tests/inputs/letterboxd-ratings.csv");
    await page.getByLabel("Add a friend's ratings").setInputFiles(theirs);
    await page.getByRole("heading", { name: "For the two of you" }).waitFor();
    await page.locator(".why", { hasText: "they liked" }).first().waitFor();
    assert(!(await titles(page)).includes("The Matrix"));
    assert.equal(await page.evaluate(() => localStorage.length), 1);
    await button(page, "Forget their ratings").click();
    await page.getByRole("heading", { name: "For you" }).waitFor();
  }));

test("a file that is dropped on the friend's button is not imported as the visitor's", () =>
  site.visit({}, async (page) => {
    await trained(page);
    const dataTransfer = await page.evaluateHandle(() => {
      const transfer = new DataTransfer();
      transfer.items.add(new File(["Name,Year,Rating\nAlien,1979,5\n"], "theirs.csv"));
      return transfer;
    });
    await page.getByText("Add a friend's ratings").dispatchEvent("drop", { dataTransfer });
    await page.getByRole("heading", { name: "For the two of you" }).waitFor();
    await settled(page);
    assert.equal(await page.evaluate(() => localStorage.length), 0);
  }));

test("ratings and their titles open together", () =>
  site.visit({ query: "#yours" }, async (page) => {
    const files = ["movies.csv", "ratings.csv"].map((name) => join(root, "tests/fixtures/v1", name));
    await page.getByLabel("Open a data set").setInputFiles(files);
    await page.getByText("Recommendations come from ratings.csv").waitFor();
    await show(page, "Discover");
    await page
      .locator(".picks h3", { hasText: /^Film [A-Z]$/ })
      .first()
      .waitFor();
  }));
