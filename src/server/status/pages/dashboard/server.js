// What the page asks of the server, and how often.

const POLL_MS = 2000;
const CLIENT_BYTES_PER_MS = 20; // So a table of a megabyte is read about once a minute.

async function fetchText(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(5 * POLL_MS) });
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response.text();
}

async function fetchStats() {
  const stats = new Stats(JSON.parse(await fetchText("stats.json")));
  if ("twostep_acme_orders_total" in stats.metrics) stats.acme = JSON.parse(await fetchText("acme.json")).certificates;
  return stats;
}

/** A document that may be large, and is read the less often the larger it is. */
class PacedDocument {
  json = null;
  #due = 0;
  #readAt = 0;

  constructor(path) {
    this.path = path;
  }

  get ageInSeconds() {
    return (performance.now() - this.#readAt) / 1000;
  }

  /** Reads it if that is due. After a failure, the last copy stays. */
  async refresh() {
    if (performance.now() < this.#due) return;
    this.#due = Infinity;
    let text = "";
    try {
      text = await fetchText(this.path);
      [this.json, this.#readAt] = [JSON.parse(text), performance.now()];
    } catch {
      // The panel says how old its copy is.
    }
    this.#due = performance.now() + text.length / CLIENT_BYTES_PER_MS;
  }
}
