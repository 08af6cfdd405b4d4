// Keeps one whole release of the site, for visits without a network.
//
// Files of two releases must never meet. So a copy is stored only if every file has its checksum,
// and all of it is dropped as soon as the host is seen to have another release.

/** @typedef {{ id: string, checksums: Record<string, string> }} Release */

/** `cargo xtask` fills this in. The checksums are by path, and cover every file but the page. */
const RELEASE = /** @type {Release} */ (JSON.parse("RELEASE_AS_JSON"));
/** How long the host has to answer before the copy is shown instead. */
const PATIENCE_MS = 2000;

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
/** The address of the page. Several sites may share a host, so it is part of each cache's name. */
const HOME = worker.registration.scope;
const CACHE = `${HOME} ${RELEASE.id}`;

/**
 * The browser's own cache may hold any release, so this has it check with the host.
 * @param {RequestInfo} request
 * @returns {Promise<Response>}
 */
function fetchAfresh(request) {
  return fetch(request, { cache: "no-cache" });
}

/**
 * Whether a page is this release's. It has no checksum, since some hosts add to their HTML.
 * @param {Response} page
 * @returns {Promise<boolean>}
 */
async function isOfThisRelease(page) {
  return (await page.clone().text()).includes(RELEASE.id);
}

/**
 * Stores every file, or none. The page comes last, so a copy that has it is whole.
 * @returns {Promise<void>}
 */
async function storeRelease() {
  const page = await fetchAfresh(HOME);
  if (!(await isOfThisRelease(page))) throw new Error("the host has another release by now");
  const requests = Object.entries(RELEASE.checksums).map(
    ([path, integrity]) => new Request(path, { integrity, cache: "no-cache" }),
  );
  const cache = await caches.open(CACHE);
  await cache.addAll(requests);
  await cache.put(HOME, page);
}

/** @returns {Promise<void>} */
async function dropOtherReleases() {
  for (const name of await caches.keys()) {
    if (name.startsWith(`${HOME} `) && name !== CACHE) await caches.delete(name);
  }
}

/**
 * The stored page, unless the host has another release. That one is then fetched whole.
 * @param {FetchEvent} visit
 * @returns {Promise<Response>}
 */
async function answerVisit(visit) {
  const stored = await caches.match(HOME, { cacheName: CACHE });
  if (!stored) {
    // The browser may have cleared the copy to make room. If this fails, the next visit tries again.
    visit.waitUntil(storeRelease().catch(console.warn));
    return fetchAfresh(visit.request);
  }
  try {
    const hosted = await fetch(HOME, { cache: "no-cache", signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!hosted.ok || (await isOfThisRelease(hosted))) return stored;
  } catch {
    return stored;
  }
  await caches.delete(CACHE);
  return fetchAfresh(visit.request);
}

/**
 * A stored file, or else the host's.
 * @param {Request} request
 * @returns {Promise<Response>}
 */
async function answerFile(request) {
  const stored = await caches.match(request.url, { cacheName: CACHE, ignoreVary: true });
  return stored ?? fetchAfresh(request);
}

worker.addEventListener("install", (event) => {
  event.waitUntil(storeRelease().then(() => worker.skipWaiting()));
});

worker.addEventListener("activate", (event) => {
  event.waitUntil(dropOtherReleases().then(() => worker.clients.claim()));
});

worker.addEventListener("fetch", (event) => {
  const { origin, pathname } = new URL(event.request.url);
  const address = origin + pathname;
  if (event.request.method !== "GET" || !address.startsWith(HOME)) return;
  const isVisit = event.request.mode === "navigate" && [HOME, `${HOME}index.html`].includes(address);
  event.respondWith(isVisit ? answerVisit(event) : answerFile(event.request));
});
