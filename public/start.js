// What the page does before its wasm runs: it says how loading goes, and afterwards has the site
// kept for offline use. This is part of index.html, so that it cannot fail to arrive itself.

/** After this long, the visitor is told that loading is slow. */
const SLOW_MS = 15_000;
/** Keeping a copy of the site waits this long, so as not to compete with the first list. */
const KEEP_AFTER_MS = 3000;

/**
 * Chooses which part of `#starting` the style sheet shows.
 * @param {"loading" | "slow" | "failed"} state
 * @returns {void}
 */
function showStart(state) {
  document.documentElement.dataset.start = state;
}

/** @returns {void} */
function keepForOffline() {
  // Plain HTTP and some private windows have no service workers. The page works without one.
  navigator.serviceWorker?.register("service-worker.js").catch(console.warn);
}

/** @returns {void} */
function watchStart() {
  const watching = new AbortController();
  const slow = setTimeout(() => showStart("slow"), SLOW_MS);
  /** @type {(event: Event) => void} */
  const fail = (event) => {
    // A missing font or icon stops nothing.
    if (event.target instanceof HTMLLinkElement) return;
    clearTimeout(slow);
    showStart("failed");
  };
  showStart("loading");
  // The error of a script that cannot be fetched does not bubble, so it is caught on its way down.
  addEventListener("error", fail, { capture: true, signal: watching.signal });
  addEventListener("unhandledrejection", fail, { signal: watching.signal });
  addEventListener("TrunkApplicationStarted", () => {
    watching.abort();
    clearTimeout(slow);
    document.getElementById("starting")?.remove();
    setTimeout(keepForOffline, KEEP_AFTER_MS);
  });
}

watchStart();
