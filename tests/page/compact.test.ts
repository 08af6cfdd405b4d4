// A site whose models are compact, as `cargo xtask dist --data` makes them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { after, before, test } from "node:test";
import { rate, Site, STALL, settled, type Tamper, titles, trained } from "./harness.ts";

let site: Site;
before(async () => {
  site = await Site.open();
});
after(() => site.close());

test("compact models give stars and the command line's list, with no data to train on", () => {
  for (const [name, preset] of [
    ["model", "fast"],
    ["stars", "ratings"],
  ]) {
    site.cli("train", "--preset", preset, "--max-items", "2000", "--epochs", "5", "--out", name);
    site.cli("compact", name, "--out", `${name}.safetensors`);
  }
  const tamper: Tamper = (path, body) => {
    if (path.endsWith(".safetensors")) return readFileSync(join(site.scratch, basename(path)));
    if (path.endsWith(".bundle")) return STALL;
    if (path !== "data/site.json") return body;
    return JSON.stringify({ ...JSON.parse(String(body)), model: true, stars: true });
  };
  return site.visit({ tamper }, async (page) => {
    await trained(page);
    await rate(page, ["toy story"], 5);
    await settled(page);
    const listed = site.cli("recommend", "model.safetensors", "--like", "Toy Story (1995)");
    const shown = await titles(page);
    assert(shown.length >= 5);
    for (const title of shown.slice(0, 5)) assert(listed.includes(title), `${title} is not in\n${listed}`);
  });
});
