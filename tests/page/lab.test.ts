// Training by hand, and the pictures of it.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import type { Locator, Page } from "playwright-core";
import { button, curve, notice, rate, Site, show, trained, until } from "./harness.ts";

const PHONE = { viewport: { width: 360, height: 740 } };

let site: Site;
before(async () => {
  site = await Site.open();
});
after(() => site.close());

async function figure(page: Page, id: string): Promise<number> {
  return Number((await page.locator(`#${id}`).textContent())?.replace(",", ""));
}

async function finished(page: Page, epochs: number): Promise<void> {
  await until(
    () => figure(page, "epoch"),
    (epoch) => epoch === epochs,
  );
}

interface Score {
  rmse: number;
  "ndcg@100": number;
}

interface Report {
  validation: Score;
  kept_epoch: number;
  epochs: { validation: Score }[];
}

async function text(page: Page, selector: string): Promise<string> {
  return (await page.locator(selector).textContent()) ?? "";
}

/** Runs the command that the page shows, in the arithmetic that a browser has. */
async function runCommand(page: Page): Promise<Report> {
  const [, ...command] = (await text(page, "#command")).split(" ");
  return JSON.parse(site.cli(...command, "--bf16", "false", "--json"));
}

/** Whether all of something is on the screen, with nothing over its top or its bottom. */
function isInView(part: Locator): Promise<boolean> {
  return part.evaluate((element) => {
    const { left, width, top, bottom } = element.getBoundingClientRect();
    return [top + 2, bottom - 2].every((y) =>
      element.contains(document.elementFromPoint(left + width / 2, y)),
    );
  });
}

async function firstStep(page: Page): Promise<void> {
  await button(page, "Reset").click();
  await until(
    () => figure(page, "step"),
    (step) => step === 0,
  );
  await button(page, "Step").click();
  await until(
    () => figure(page, "step"),
    (step) => step === 1,
  );
}

test("play, pause, step, reset and speed; earlier runs stay", () =>
  site.visit({ query: "?epochs=5#lab" }, async (page) => {
    await finished(page, 5);
    await firstStep(page);
    assert.equal((await curve(page.locator("#loss-chart .past"))).length, 5);
    await page.getByLabel("Speed").selectOption("2 steps/s");
    await button(page, "Play").click();
    await until(
      () => figure(page, "step"),
      (step) => step >= 3,
    );
    await button(page, "Pause").click();
    await button(page, "Play").waitFor();
    assert((await figure(page, "epoch")) === 0);
    await page.getByLabel("Speed").selectOption("Full speed");
    await button(page, "Play").click();
    await finished(page, 5);
    await page.locator("#quality-chart").getByText("popularity").waitFor();
    assert.equal(await page.locator(".own-list li").count(), 10);
  }));

test("settings live in the URL, and the command gives the same model", () =>
  site.visit({ query: "?epochs=5&seed=7#lab" }, async (page) => {
    const settings = page.locator("#settings");
    await finished(page, 5);
    await settings.getByLabel("Activation").selectOption("relu");
    await settings.getByLabel("Widths").fill("32, 16");
    await settings.getByLabel("Widths").press("Enter");
    await settings.getByLabel("Tied weights").check();
    await settings.getByLabel("Dense refeeding").click();
    await settings.getByText("needs “loss” as masked").waitFor();
    assert.equal(new URL(page.url()).search, "?hidden=32%2C16&activation=relu&tied=true&epochs=5&seed=7");
    assert.equal(await settings.getByText("Applies at once.").count(), 1);
    await page.reload();
    await finished(page, 5);
    const report = await runCommand(page);
    assert(Math.abs(report.validation["ndcg@100"] - (await figure(page, "quality"))) < 0.003);
  }));

test("bad settings in the URL are named and not used", () =>
  site.visit({ query: "?batch=<b>0#lab" }, async (page) => {
    await notice(page, 'invalid value "<b>0"');
    await until(
      () => figure(page, "epoch"),
      (epoch) => epoch > 0,
    );
  }));

test("sampling is drawn from the real batch, and follows its size", () =>
  site.visit({ query: "?epochs=1#lab" }, async (page) => {
    const panel = page.locator("#sampling");
    const columns = async (): Promise<number> =>
      Number(
        /([\d,]+) of 9,066/.exec((await panel.locator(".summary").textContent()) ?? "")?.[1].replace(",", ""),
      );
    const many = await until(columns, (count) => count > 0);
    for (const kind of ["shown", "dropped", "negative"])
      assert((await panel.locator(`td.${kind}`).count()) > 0, kind);
    const before = await curve(panel.locator(".line.now"));
    await panel.getByRole("slider", { name: "Batch" }).fill("0");
    await until(columns, (count) => count < many / 2);
    assert((await curve(panel.locator(".line.now")))[30] > before[30]);
    await page.getByLabel("Negative sampling").uncheck();
    await until(columns, (count) => count === 9066);
  }));

test("sampled and full training race to the end", () =>
  site.visit({ query: "?epochs=2#lab" }, async (page) => {
    await finished(page, 2);
    await button(page, "Start the race").click();
    await page.locator(".lane", { hasText: "9,066 films a step" }).waitFor();
    await until(
      () => curve(page.locator("#race .line.past0")),
      (points) => points.length === 2,
    );
    await page.getByText("A sampled step is").waitFor();
    await button(page, "Start the race").waitFor();
  }));

test("one person is followed through the network, and the visitor is on the map", () =>
  site.visit({}, async (page) => {
    await rate(page, ["toy story"], 5);
    await show(page, "Lab");
    await finished(page, 30);
    const input = (): Promise<string[]> =>
      page.getByRole("list", { name: "Input" }).locator("li").allTextContents();
    const person = await until(input, (films) => films.length > 0);
    assert(person.some((film) => film.endsWith("dropped")) && person.some((film) => film.endsWith("shown")));
    assert.equal(await page.locator(".code i").count(), 96);
    assert((await page.getByRole("list", { name: "Held out" }).locator("li").count()) > 0);
    await button(page, "Another person").click();
    await until(input, (films) => String(films) !== String(person));

    await page.locator(".map .visitor").waitFor();
    await page.getByLabel("Find a film on the map").fill("empire strikes");
    await page.keyboard.press("Enter");
    await page.getByText(/Nearest to .*Empire Strikes Back.*Return of the Jedi/).waitFor();
  }));

test("the lesson sets the controls, and an experiment runs each of its parts", () =>
  site.visit({ query: "#lab" }, async (page) => {
    await until(
      () => figure(page, "step"),
      (step) => step > 0,
    );
    await page.getByRole("button", { name: "Step 3" }).click();
    await button(page, "Score every film, slowly").click();
    await page.getByText("Sampling is off").waitFor();
    assert.equal(await page.getByLabel("Speed").inputValue(), "2 steps/s");
    assert(!(await page.getByLabel("Negative sampling").isChecked()));
    await button(page, "Tying").click();
    await page.locator(".runs .past", { hasText: "tied false" }).getByText("RMSE").waitFor();
    await page.locator(".runs .now", { hasText: "tied true" }).waitFor();
    await finished(page, 30);
    assert.equal(await page.locator(".runs .past").count(), 1);
    await button(page, "Use this model in Discover").click();
    await show(page, "Your data");
    await page.getByText("Recommendations come from your run in the Lab").waitFor();
  }));

test("refused settings are named, and take nothing from the run on show", () =>
  site.visit({ query: "?epochs=2#lab" }, async (page) => {
    await finished(page, 2);
    await button(page, "Play").waitFor();
    const before = await text(page, ".runs");
    const widths = page.getByLabel("Widths");
    await widths.fill("4096");
    await widths.press("Enter");
    await page.locator(".transport .refusal", { hasText: "GB" }).waitFor();
    assert.equal(await text(page, ".runs"), before);
    assert.equal(await widths.inputValue(), "96");
    assert.equal(new URL(page.url()).search, "?epochs=2");
    assert.doesNotMatch(await text(page, "#command"), /hidden/);
    await button(page, "Reset").click();
    await page.locator(".transport .refusal").waitFor({ state: "detached" });
  }));

test("an address that asks for too much memory is refused before anything trains on it", () =>
  site.visit({ query: "?hidden=8192#lab" }, async (page) => {
    await page.locator(".transport .refusal", { hasText: "GB" }).waitFor();
    await finished(page, 30);
    assert.match(await text(page, ".runs"), /^This run: the defaults/);
    assert.equal(new URL(page.url()).search, "");
  }));

test("a run whose rate has changed says so, and the command is not called the same run", () =>
  site.visit({ query: "?epochs=2#lab" }, async (page) => {
    await finished(page, 2);
    await firstStep(page);
    await page.getByRole("slider", { name: "Learning rate" }).fill("6");
    await page.locator(".runs .now", { hasText: "epochs 2, then rate 0.03 after step 1" }).waitFor();
    assert.equal(await figure(page, "step"), 1);
    assert.equal(await page.getByText("The same run in a terminal").count(), 0);
    await button(page, "Start afresh at this rate").click();
    await page.getByText("The same run in a terminal").waitFor();
    await finished(page, 2);
    const report = await runCommand(page);
    assert(Math.abs(report.validation["ndcg@100"] - (await figure(page, "quality"))) < 0.003);
  }));

test("a run that keeps its best epoch reports that one, as the command does", () =>
  site.visit({ query: "?preset=ratings-paper&layer-dropout=0&epochs=60#lab" }, async (page) => {
    await page.locator(".runs .now", { hasText: "the best" }).waitFor();
    const [, score, epoch] = (/RMSE ([\d.]+) at epoch (\d+)/.exec(await text(page, ".runs .now")) ?? []).map(
      Number,
    );
    assert.equal(await figure(page, "quality"), score);
    assert.equal(await page.locator("#quality-chart .dot").count(), 1);
    const report = await runCommand(page);
    assert(epoch < 60 && report.kept_epoch < 60);
    // Rounding may decide between two epochs that are all but tied.
    for (const { rmse } of [report.validation, report.epochs[epoch - 1].validation])
      assert(Math.abs(rmse - score) < 0.005, `${rmse} against ${score}`);
  }));

test("every experiment has a question and two answers, and the command line gives our figures", () =>
  site.visit({ query: "?epochs=1#lab" }, async (page) => {
    await finished(page, 1);
    const stated = new Map<string, number>();
    const chips = await page.locator(".experiments .chip").all();
    assert.equal(chips.length, 8);
    for (const chip of chips) {
      await chip.click();
      const question = (await chip.getAttribute("title")) ?? "";
      assert.match(question, /\?$/);
      const note = page.locator(".note", { hasText: question });
      assert.match((await note.textContent()) ?? "", /The paper: \w.*Ours, on the bundled data: \w/);
      for (const row of await note.locator("tbody tr").all())
        stated.set(
          (await row.getAttribute("title")) ?? "",
          Number(await row.locator("td").last().textContent()),
        );
    }
    await page.close();
    for (const [settings, ours] of stated) {
      const flags = settings.split(" ").map((setting) => `--${setting}`);
      const { validation }: Report = JSON.parse(
        site.cli("train", ...flags, "--out", "model.safetensors", "--json"),
      );
      const measured = validation.rmse ?? validation["ndcg@100"];
      assert(Math.abs(measured - ours) < 0.02, `${settings} gives ${measured}, and the page says ${ours}`);
    }
  }));

test("the lesson remembers its step, and its text goes along to the outcome", () =>
  site.visit({ query: "#lab", context: PHONE }, async (page) => {
    const title = page.getByRole("heading", { level: 2, name: "Hide half, and ask for all" });
    await button(page, "Next step").click();
    await show(page, "Discover");
    await show(page, "Lab");
    await title.waitFor();
    await page.reload();
    await title.waitFor();
    await button(page, "Follow one person").click();
    const note = page.locator("#trace .note", { hasText: "A network that copies its input" });
    await until(() => isInView(note), Boolean);
  }));

test("the race says that the Lab's run waits for it, and can be stopped there", () =>
  site.visit({ query: "?epochs=200#lab" }, async (page) => {
    await button(page, "Pause").click();
    await button(page, "Start the race").click();
    const transport = page.locator(".transport");
    await transport.getByText("cannot play until the race is over").waitFor();
    const step = await figure(page, "step");
    await button(page, "Play").click();
    await button(transport, "Stop the race").click();
    await until(
      () => figure(page, "step"),
      (now) => now > step,
    );
    assert.equal(await transport.locator(".aside").count(), 0);
  }));

test("on a phone, a setting and a curve are on the screen together", () =>
  site.visit({ query: "?epochs=2#lab", context: PHONE }, async (page) => {
    await finished(page, 2);
    await page.locator("#curves").evaluate((panel) => panel.scrollIntoView());
    assert(await isInView(button(page, "Settings")));
    await button(page, "Settings").click();
    await page.getByLabel("Recipe").waitFor();
    assert(await isInView(page.getByLabel("Recipe")));
    assert(await isInView(page.locator("#loss-chart")));
  }));

test("pausing the Lab on a first visit does not hold up Discover", () =>
  site.visit({ query: "#lab" }, async (page) => {
    // Slowed first, so that a fast machine cannot finish before the pause.
    await page.getByLabel("Speed").selectOption("2 steps/s");
    await button(page, "Pause").click();
    await button(page, "Play").waitFor();
    await page.locator(".status", { hasText: /^Ready/ }).waitFor();
    assert((await figure(page, "epoch")) < 30);
    await show(page, "Discover");
    await trained(page);
    await rate(page, ["toy story"], 5);
    await page.locator(".picks h3", { hasText: "Toy Story 2" }).waitFor();
  }));
