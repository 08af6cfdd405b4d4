// The paper's training step in TensorFlow.js (wasm with SIMD, one thread), timed in Chromium.
// Gradients are written out and batches are made beforehand, both in the peer's favour.
//
// From a directory with `npm install playwright-core @tensorflow/tfjs @tensorflow/tfjs-backend-wasm`:
//     node tfjs_peer.mjs CHROMIUM_PATH ITEMS COLUMNS BATCH HIDDEN
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const { chromium } = createRequire(`${process.cwd()}/`)("playwright-core");
const [executablePath, ...shape] = process.argv.slice(2);

async function millisecondsPerStep([items, width, batch, hidden]) {
  await tf.setBackend("wasm");
  const columns = tf.tensor1d(
    Array.from({ length: width }, (_, i) => Math.floor((i * items) / width)),
    "int32",
  );
  const target = tf
    .randomUniform([batch, width])
    .less(73 / width)
    .toFloat();
  const [encoder, decoder] = [0, 1].map(() => tf.variable(tf.randomNormal([items, hidden], 0, 0.01)));
  const input = tf.dropout(target.mul(73 ** -0.5), 0.5);
  const adam = tf.train.adam(1e-3);
  const dense = (rows, embeddings) =>
    tf.scatterND(columns.expandDims(1), rows, embeddings.shape).add(embeddings.mul(2e-5));
  const step = () =>
    tf.tidy(() => {
      const rows = decoder.gather(columns);
      const latent = input.matMul(encoder.gather(columns)).tanh();
      const error = latent.matMul(rows.transpose()).sigmoid().sub(target).div(batch);
      const latentError = error.matMul(rows).mul(tf.sub(1, latent.square()));
      adam.applyGradients({
        [encoder.name]: dense(input.transpose().matMul(latentError), encoder),
        [decoder.name]: dense(error.transpose().matMul(latent), decoder),
      });
    });
  for (let i = 0; i < 3; i++) step();
  const start = performance.now();
  for (let i = 0; i < 20; i++) step();
  return (performance.now() - start) / 20;
}

const server = createServer(({ url }, response) => {
  if (!/^\/tfjs[\w/-]+(\.min\.js|\.wasm)$/.test(url)) return response.end("<!doctype html>");
  response.setHeader("content-type", url.endsWith(".wasm") ? "application/wasm" : "text/javascript");
  response.end(readFileSync(`node_modules/@tensorflow${url}`));
}).listen(0, "127.0.0.1");
const browser = await chromium.launch({
  executablePath,
  args: ["--disable-quic", "--disable-background-networking"],
});
const page = await browser.newPage();
await page.goto(`http://127.0.0.1:${server.address().port}/`);
await page.addScriptTag({ url: "/tfjs/dist/tf.min.js" });
await page.addScriptTag({ url: "/tfjs-backend-wasm/dist/tf-backend-wasm.min.js" });
const ms = await page.evaluate(millisecondsPerStep, shape.map(Number));
console.log(JSON.stringify({ peer: "tfjs-wasm", ms_per_step: Number(ms.toFixed(1)) }));
await browser.close();
server.close();
