// Questions about one reply of stats.json.

const CIPHERS = {
  "aes-128-gcm": "AES-128-GCM",
  "aes-256-gcm": "AES-256-GCM",
  "chacha20-poly1305": "ChaCha20-Poly1305",
  "aes-cbc": "AES-CBC",
};
const CHACHA = "chacha20-poly1305";
const RECENT_SECONDS = 300; // As in the alert rules.

const sum = (values) => values.reduce((a, b) => a + b, 0);
const sumOfCounts = (ranking) => sum(ranking.map(([, count]) => count));
const mapCiphers = (valueOf) => Object.fromEntries(Object.keys(CIPHERS).map((cipher) => [cipher, valueOf(cipher)]));

class Stats {
  acme = []; // The certificates of acme.json.

  constructor(json) {
    Object.assign(this, json);
  }

  series(name, labels = {}) {
    const matches = (each) => Object.entries(labels).every(([key, value]) => each.labels[key] === value);
    return (this.metrics[name]?.series ?? []).filter(matches);
  }

  total(name, labels) {
    return sum(this.series(name, labels).map((each) => each.value));
  }

  /** A gauge as a function of its labels, for joining many series without a search for each. */
  lookup(name, ...keys) {
    const keyOf = (labels) => JSON.stringify(keys.map((key) => labels[key]));
    const values = new Map(this.series(name).map(({ labels, value }) => [keyOf(labels), value]));
    return (labels) => values.get(keyOf(labels));
  }

  byCipher(name, labels) {
    return mapCiphers((cipher) => this.total(name, { ...labels, cipher }));
  }

  /** The values of `label` that were counted at all, with their counts, most first. */
  ranked(name, label) {
    const counts = new Map();
    for (const { labels, value } of this.series(name)) {
      counts.set(labels[label], (counts.get(labels[label]) ?? 0) + value);
    }
    return [...counts].filter(([, count]) => count > 0).sort((a, b) => b[1] - a[1]);
  }

  /** What each cipher added to `field` of the history, in steps of `stride` points that end with the last. */
  steps(field, stride) {
    const steps = [];
    for (let last = this.history.length - 1; last > 0; last -= stride) {
      const [from, to] = [this.history[Math.max(0, last - stride)], this.history[last]];
      const added = mapCiphers((cipher) => (to[field][cipher] ?? 0) - (from[field][cipher] ?? 0));
      steps.unshift({ added, total: sum(Object.values(added)), seconds: to.time - from.time, time: to.time });
    }
    return steps;
  }

  /**
   * How a total of the history has grown lately, to reach `total` now: by what `count`, in how many `seconds`,
   * and for how long it has been `quiet` since.
   */
  recent(field, key, total) {
    const valueAt = (point) => point[field][key] ?? 0;
    const first = this.history.find((point) => point.time >= this.time - RECENT_SECONDS) ?? this.history.at(-1);
    const settled = this.history.find((point) => valueAt(point) >= total) ?? this;
    return { count: total - valueAt(first), seconds: this.time - first.time, quiet: this.time - settled.time };
  }
}
