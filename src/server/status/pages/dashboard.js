"use strict";

const CIPHERS = {
  "aes-128-gcm": "AES-128-GCM",
  "aes-256-gcm": "AES-256-GCM",
  "chacha20-poly1305": "ChaCha20-Poly1305",
  "aes-cbc": "AES-CBC",
};
const CHACHA = "chacha20-poly1305";
const REASONS = {
  client_prefers_aes: "Client lists AES first",
  client_prefers_chacha: "Client lists ChaCha20 first",
  server_lacks_aes: "Server has no AES instructions",
  client_lacks_chacha: "Client has only draft ChaCha20",
  server_order: "No choice; the server's order",
};
const LIMIT_ADVICE = {
  connections: "Too many clients were connected. Raise limits.connections, or add machines.",
  handshakes: "Too many handshakes were in progress. Raise limits.handshakes, or add machines.",
  memory: "The memory budget was spent. Raise limits.memory, or add machines.",
  socket_memory: "Stalled sockets held half of the cgroup's memory. Raise its limit.",
  descriptors: "The descriptor budget was spent. Raise the limit on open files.",
  ports: "No local port was left for a server. Add servers, or widen the port range.",
  buffer_disk: "Buffered uploads filled limits.buffer_disk. Raise it, or lower max_body.",
  buffer_directory: "The folder for buffered uploads was full or could not be used. See the log.",
  queue: "An upstream's queue was full. Add servers, or raise max_connections.",
  queue_timeout: "A wait outlasted queue.timeout. Add servers, or raise max_connections.",
  rate_limit: "A client went over a route's rate_limit.",
  connections_per_address: "An address went over limits.connections_per_address.",
  handshakes_per_address: "An address went over limits.handshakes_per_address.",
  header_bytes: "A request's headers were larger than limits.header_bytes.",
  header_count: "A request had more headers than limits.header_count.",
  http2_frames: "An HTTP/2 client sent a flood of frames that carry nothing.",
  http2_resets: "An HTTP/2 client reset a flood of streams.",
  http3_resets: "An HTTP/3 client reset a flood of streams.",
  max_body: "A request's body was larger than its route's max_body.",
  streams: "An HTTP/2 client opened more streams than limits.streams.",
};
const NEAR_BUDGET = 0.8; // As in the alert rules.
const POLL_MS = 2000;
const RECENT_POLLS = 5;
const COLUMNS = 60;
const MAX_ROWS = 6;
const RECORDS_FOR_A_FIRM_COST = 3000; // The server times about one in thirty.
const DAY = 86400;

// Numbers as text.

const sum = (values) => values.reduce((a, b) => a + b, 0);
const number = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

function percent(part, whole) {
  if (!whole) return "–";
  return part > 0 && part < whole / 1000 ? "<0.1%" : `${+((100 * part) / whole).toFixed(1)}%`;
}

/** `value` in the largest of `units`, pairs of size and name, that it fills. */
function scaled(value, units, round = (n) => +n.toPrecision(3)) {
  const [size, name] = units.find(([each]) => value >= each) ?? units.at(-1);
  return `${round(value / size)}\u00a0${name}`;
}
const BYTE_UNITS = [[1e12, "TB"], [1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]];
const MEMORY_UNITS = [[2 ** 40, "TiB"], [2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]];
const TIME_UNITS = [[DAY, "d"], [3600, "h"], [60, "min"], [1, "s"]];
const bytes = (count) => scaled(count, BYTE_UNITS);
const memory = (count) => scaled(count, MEMORY_UNITS);
const exactly = (count) => count.toLocaleString("en");
const duration = (seconds) => scaled(seconds, [...TIME_UNITS, [1e-3, "ms"], [1e-6, "µs"]]);
const roughly = (seconds) => scaled(seconds, TIME_UNITS, Math.round);
const timeLeft = (seconds) => (seconds < 2 * DAY ? roughly(seconds) : `${Math.floor(seconds / DAY)} days`);
const fromNow = (seconds) => (seconds < 1 ? "now" : `in ${timeLeft(seconds)}`);

// Elements. Text only ever enters the page as text.

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}
const div = (className, ...children) => element("div", { className }, ...children);
const span = (className, ...children) => element("span", { className }, ...children);
const note = (text) => element("p", { className: "muted" }, text);
const ends = (left, right) => div("ends", span("", left), span("", right));
const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
const more = (rows) => (rows.length > MAX_ROWS ? [note(`and ${rows.length - MAX_ROWS} more`)] : []);

function block(color, side, fraction) {
  return element("div", { style: `background: var(--${color}); ${side}: ${100 * fraction}%` });
}

function cipherName(cipher) {
  const swatch = element("i", { className: "swatch", style: `background: var(--${cipher})` });
  return span("", swatch, CIPHERS[cipher]);
}

/** A labelled bar. `parts` maps colours to amounts, and the bar is full at `whole`. */
function bar(label, figure, parts, whole) {
  const blocks = Object.entries(parts).map(([color, amount]) => block(color, "width", amount / whole));
  return div("", ends(label, figure), div("bar", ...blocks));
}

/** `text` in `tone`, with the date of the Unix `time` as its tooltip. */
const dated = (tone, time, text) => element("span", { className: tone, title: new Date(1000 * time).toUTCString() }, text);

/** One reply of stats.json. `earlier` is a reply from a few seconds before, if there is one. */
class Stats {
  acme = []; // The certificates of acme.json.

  constructor(json, earlier) {
    Object.assign(this, json);
    this.earlier = earlier && new Stats(earlier);
  }

  series(name, labels = {}) {
    const matches = (each) => Object.entries(labels).every(([key, value]) => each.labels[key] === value);
    return (this.metrics[name]?.series ?? []).filter(matches);
  }

  total(name, labels) {
    return sum(this.series(name, labels).map((each) => each.value));
  }

  byCipher(name, labels) {
    return mapCiphers((cipher) => this.total(name, { ...labels, cipher }));
  }

  /** The values of `label` that were counted at all, with their counts, most first. */
  ranked(name, label) {
    const values = [...new Set(this.series(name).map((each) => each.labels[label]))];
    const counted = values.map((value) => [value, this.total(name, { [label]: value })]);
    return counted.filter(([, count]) => count > 0).sort((a, b) => b[1] - a[1]);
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

  recentRate(field) {
    const step = this.steps(field, 5).at(-1);
    return step ? step.total / step.seconds : 0;
  }

  /** The recent rate of a counter that the history leaves out. */
  growth(name, labels) {
    if (!this.earlier || this.time <= this.earlier.time) return 0;
    return (this.total(name, labels) - this.earlier.total(name, labels)) / (this.time - this.earlier.time);
  }
}

function mapCiphers(valueOf) {
  return Object.fromEntries(Object.keys(CIPHERS).map((cipher) => [cipher, valueOf(cipher)]));
}

// The panels. Each returns its elements.

function tiles(stats) {
  const handshakes = stats.total("twostep_handshakes_total");
  const failures = stats.total("twostep_handshake_failures_total");
  return Object.entries({
    "Open connections": number(stats.total("twostep_connections")),
    Handshakes: `${number(stats.recentRate("handshakes"))}/s`,
    Traffic: `${bytes(stats.recentRate("bytes"))}/s`,
    "Got ChaCha20": percent(stats.total("twostep_handshakes_total", { cipher: CHACHA }), handshakes),
    Resumed: percent(stats.total("twostep_handshakes_total", { resumed: "true" }), handshakes),
    "Failed handshakes": percent(failures, handshakes + failures),
  }).map(([name, figure]) => element("section", {}, span("muted", name), element("b", {}, figure)));
}

function chart(stats, field, format, asShares) {
  const steps = stats.steps(field, Math.ceil(stats.history.length / COLUMNS));
  const peak = Math.max(0, ...steps.map((step) => step.total / step.seconds));
  const columns = steps.map(({ added, total, seconds, time }) => {
    const used = Object.keys(CIPHERS).filter((cipher) => added[cipher] > 0);
    const lines = used.map((c) => `${CIPHERS[c]}: ${format(added[c] / seconds)}/s, ${percent(added[c], total)}`);
    const blocks = used.map((cipher) => block(cipher, "height", added[cipher] / (asShares ? total : peak * seconds)));
    return element("div", { title: [new Date(1000 * time).toLocaleTimeString(), ...lines].join("\n") }, ...blocks);
  });
  while (columns.length < COLUMNS / 4) columns.unshift(div(""));

  const totals = mapCiphers((cipher) => sum(steps.map((step) => step.added[cipher])));
  const whole = sum(Object.values(totals));
  const legend = Object.entries(totals)
    .filter(([, amount]) => amount > 0)
    .map(([cipher, amount]) => span("", cipherName(cipher), " ", element("b", {}, percent(amount, whole))));
  const covered = steps.length ? (sum(steps.map((step) => step.seconds)) * columns.length) / steps.length : 0;
  return [
    div("muted", !whole ? "Nothing in this period" : asShares ? "100%" : `${format(peak)}/s`),
    div("plot", ...columns),
    div("muted", ends(covered ? `${roughly(covered)} ago` : "", "now")),
    div("legend", ...legend),
  ];
}

function reasons(stats) {
  const name = "twostep_cipher_choices_total";
  const ranked = stats.ranked(name, "reason").filter(([reason]) => reason in REASONS);
  const whole = sum(ranked.map(([, count]) => count));
  if (!whole) return [note("No handshakes yet.")];
  return ranked.map(([reason, count]) => {
    const figure = `${number(count)} · ${percent(count, whole)}`;
    return bar(REASONS[reason], figure, stats.byCipher(name, { reason }), whole);
  });
}

function costs(stats) {
  const seconds = stats.byCipher("twostep_crypto_seconds_total");
  const carried = stats.byCipher("twostep_plaintext_bytes_total");
  const records = stats.byCipher("twostep_records_total");
  const isRough = (cipher) => records[cipher] > 0 && records[cipher] < RECORDS_FOR_A_FIRM_COST;
  const rows = Object.keys(CIPHERS).flatMap((cipher) => {
    const kernels = stats.series("twostep_kernel_info", { cipher }).map((each) => each.labels.kernel);
    if (!kernels.length && !carried[cipher]) return [];
    const cost = carried[cipher] ? ((1e9 * seconds[cipher]) / carried[cipher]).toFixed(2) : "–";
    const shown = isRough(cipher) ? `~${cost}` : cost;
    return [row("td", [cipherName(cipher), kernels.join(", ") || "boringssl", shown])];
  });
  return [
    element("table", {}, row("th", ["Cipher", "Kernel", "ns/byte"]), ...rows),
    priceOfChaCha(seconds, carried, stats.total("process_cpu_seconds_total")),
    ...(Object.keys(CIPHERS).some(isRough) ? [note("~ Rough, until more records have been timed.")] : []),
  ];
}

function priceOfChaCha(seconds, carried, allSeconds) {
  const aes = carried["aes-256-gcm"] > carried["aes-128-gcm"] ? "aes-256-gcm" : "aes-128-gcm";
  if (!carried[aes] || !carried[CHACHA]) {
    return note("The price of ChaCha20 shows once it and AES-GCM have carried data.");
  }
  const extra = seconds[CHACHA] - (carried[CHACHA] * seconds[aes]) / carried[aes];
  const amount = element("b", {}, `${duration(Math.abs(extra))} ${extra < 0 ? "less" : "more"} CPU`);
  const baseline = ` than ${CIPHERS[aes]} would have for the same ${bytes(carried[CHACHA])}`;
  const share = `: ${percent(Math.abs(extra), allSeconds)} of all CPU used.`;
  return element("p", {}, "Serving ChaCha20 took ", amount, baseline, share);
}

function sizes(stats) {
  const name = "twostep_record_size_bytes";
  const whole = sum(stats.series(name).map((each) => each.count));
  if (!whole) return [note("No records sent yet.")];
  const bounds = stats.series(name)[0].buckets.map((bucket) => bucket.le).slice(0, -1);
  return bounds.map((bound, i) => {
    const within = ({ buckets }) => buckets[i].count - (buckets[i - 1]?.count ?? 0);
    const parts = mapCiphers((cipher) => sum(stats.series(name, { cipher }).map(within)));
    const range = `${exactly((bounds[i - 1] ?? 0) + 1)} to ${exactly(bound)} bytes`;
    return div("muted", bar(range, percent(sum(Object.values(parts)), whole), parts, whole));
  });
}

function resumption(stats) {
  const name = "twostep_handshakes_total";
  const bars = stats.ranked(name, "version").map(([version, count]) => {
    const resumed = stats.total(name, { version, resumed: "true" });
    return bar(`TLS ${version}`, `${percent(resumed, count)} of ${number(count)}`, { good: resumed }, count);
  });
  return bars.length ? bars : [note("No handshakes yet.")];
}

function failures(stats) {
  const ranked = stats.ranked("twostep_handshake_failures_total", "reason");
  const whole = sum(ranked.map(([, count]) => count));
  if (!whole) return [note("None.")];
  return ranked.map(([reason, count]) => bar(reason.replaceAll("_", " "), number(count), { bad: count }, whole));
}

/** Limits that are refusing now come first, and only they are red. */
function refusals(stats) {
  const name = "twostep_limit_refusals_total";
  const limits = stats.ranked(name, "limit").map(([limit, count]) => [limit, count, stats.growth(name, { limit })]);
  if (!limits.length) return [note("None.")];
  limits.sort((a, b) => (b[2] > 0) - (a[2] > 0));
  return limits.map(([limit, count, rate]) => {
    const figure = rate > 0 ? span("bad", `${number(rate)}/s · ${number(count)}`) : number(count);
    return div("", ends(limit.replaceAll("_", " "), figure), note(LIMIT_ADVICE[limit] ?? ""));
  });
}

function budgets(stats) {
  const gauge = (label, format, used, budget) => {
    const tone = used >= budget ? "bad" : used > NEAR_BUDGET * budget ? "warn" : "good";
    return bar(label, `${format(used)} of ${format(budget)}`, { [tone]: used }, budget);
  };
  return [
    gauge("Memory", memory, stats.total("twostep_memory_used_bytes"), stats.total("twostep_memory_budget_bytes")),
    gauge("Descriptors", exactly, stats.total("twostep_descriptors_used"), stats.total("twostep_descriptors_budget")),
  ];
}

function queues(stats) {
  const waiting = stats.ranked("twostep_backend_queue_length", "upstream");
  if (!waiting.length) return [note("No request is waiting for a server.")];
  const rows = waiting.slice(0, MAX_ROWS).map(([upstream, length]) => row("td", [upstream, exactly(length)]));
  return [element("table", {}, row("th", ["Upstream", "Waiting"]), ...rows), ...more(waiting)];
}

/** Lists every server, since an operator may be waiting for any one of them to drain. */
function backends(stats) {
  const key = ({ upstream, server }) => JSON.stringify([upstream, server]);
  const servers = new Map();
  for (const { labels, value } of stats.series("twostep_backend_up")) {
    servers.set(key(labels), { ...labels, state: value ? "up" : "down", inFlight: 0 });
  }
  for (const { labels, value } of stats.series("twostep_backend_requests_in_flight")) {
    servers.set(key(labels), { ...labels, state: "removed", ...servers.get(key(labels)), inFlight: value });
  }
  if (!servers.size) return [note("None configured.")];
  const rows = Object.entries({ down: "bad", removed: "warn", up: "good" }).flatMap(([state, tone]) =>
    [...servers.values()]
      .filter((each) => each.state === state)
      .map(({ upstream, server, inFlight }) =>
        row("td", [span("", upstream, " ", span("muted", server)), span(tone, state), exactly(inFlight)]),
      ),
  );
  return [element("table", {}, row("th", ["Server", "State", "In flight"]), ...rows)];
}

/** Leaves out what ACME renews, since few days are normal for a short-lived certificate. */
function certificates(stats) {
  const expiryByName = new Map(stats.acme.map(({ name, expires }) => [name, expires]));
  const isManaged = ({ labels, value }) => expiryByName.get(labels.name) === value;
  const expiries = [
    ...stats.series("twostep_certificate_expiry_timestamp_seconds").filter((each) => !isManaged(each)),
    ...stats.series("twostep_certificate_directory_expiry_timestamp_seconds"),
  ].sort((a, b) => a.value - b.value);
  if (!expiries.length) return [note(stats.acme.length ? "None that you must renew." : "None loaded.")];
  const rows = expiries.slice(0, MAX_ROWS).map(({ labels, value }) => {
    const left = value - stats.time;
    const tone = left < 7 * DAY ? "bad" : left < 21 * DAY ? "warn" : "good";
    const when = dated(tone, value, left < 0 ? "expired" : timeLeft(left));
    const detail = labels.key_type ?? "earliest in use";
    return row("td", [span("", labels.name ?? labels.directory, " ", span("muted", detail)), when]);
  });
  return [element("table", {}, ...rows), ...more(expiries)];
}

const listedNames = (stats) => stats.acme.filter((each) => !each.on_demand);
const isValid = ({ expires }, stats) => expires > stats.time;

function plight(entry, stats) {
  if (isValid(entry, stats)) return `not renewed; expires ${fromNow(entry.expires - stats.time)}`;
  if (entry.expires) return "expired";
  return entry.renews ? "not renewed" : "no certificate yet"; // A name on demand comes without its expiry.
}

/** Names that lack a certificate or fail to renew it. Listed names come first, and of those the unserved. */
function trouble(stats) {
  const entries = stats.acme.filter((each) => each.failure || !isValid(each, stats));
  entries.sort((a, b) => a.on_demand - b.on_demand || isValid(a, stats) - isValid(b, stats));
  return entries.map((entry) => {
    const { name, on_demand, failure } = entry;
    const tone = failure && !on_demand ? "bad" : "warn";
    const title = span("", element("b", {}, name), " ", span(tone, plight(entry, stats)));
    if (on_demand) title.append(span("muted", " on demand"));
    if (!failure) return div("", ends(title, "ordering"));
    // Only a handshake starts an order on demand.
    const next = `${on_demand ? "may try again" : "next try"} ${fromNow(failure.retry - stats.time)}`;
    return div(
      "",
      ends(title, dated("", failure.retry, next)),
      element("p", {}, span("muted", `Attempt ${failure.count} failed: `), element("code", {}, failure.error)),
      failure.cause ? element("p", {}, span("muted", "Likely cause: "), failure.cause) : "",
    );
  });
}

function managed(stats) {
  const entries = listedNames(stats).sort((a, b) => a.renews - b.renews);
  const rows = entries.map((entry) => {
    const { name, expires, renews, failure } = entry;
    if (!isValid(entry, stats)) return row("td", [name, "–", span("warn", expires ? "expired" : "waiting")]);
    const renewal = dated(failure ? "bad" : "good", renews, failure ? "failing" : fromNow(renews - stats.time));
    return row("td", [name, dated("", expires, fromNow(expires - stats.time)), renewal]);
  });
  return rows.length ? [element("table", {}, row("th", ["Name", "Expires", "Renews"]), ...rows)] : [];
}

function build(stats) {
  const { version, boringssl } = stats.series("twostep_build_info")[0].labels;
  const workers = stats.total("twostep_workers");
  const uptime = roughly(stats.time - stats.total("process_start_time_seconds"));
  return [`${version} · BoringSSL ${boringssl} · ${workers} worker${workers === 1 ? "" : "s"} · up ${uptime}`];
}

function status(stats) {
  if (!stats.ready) return [span("warn", "● Stopping")];
  const unserved = listedNames(stats).filter((each) => !isValid(each, stats)).length;
  if (unserved) return [span("warn", `● Serving; no certificate for ${unserved} name${unserved === 1 ? "" : "s"}`)];
  if (!stats.total("twostep_last_reload_successful")) return [span("warn", "● Serving; the last reload failed")];
  return [span("good", "● Serving")];
}

// The page.

const byId = (id) => document.getElementById(id);

const PANELS = {
  connections: (stats) => chart(stats, "handshakes", number, byId("connections-share").checked),
  bytes: (stats) => chart(stats, "bytes", bytes, byId("bytes-share").checked),
  ...{ build, status, tiles, reasons, costs, sizes, resumption, failures, certificates },
  ...{ refusals, budgets, queues, backends, trouble, managed },
};

function render(stats) {
  for (const [id, panel] of Object.entries(PANELS)) byId(id).replaceChildren(...panel(stats));
  for (const id of ["trouble", "managed"]) byId(`${id}-section`).hidden = !byId(id).hasChildNodes();
  byId("empty").hidden = stats.total("twostep_handshakes_total") + stats.total("twostep_handshake_failures_total") > 0;
  document.onchange = () => render(stats);
}

const recentReplies = [];

const getJson = async (path) => (await fetch(path, { signal: AbortSignal.timeout(5 * POLL_MS) })).json();

async function getStats() {
  const json = await getJson("stats.json");
  if ("twostep_acme_orders_total" in json.metrics) json.acme = (await getJson("acme.json")).certificates;
  return json;
}

async function poll() {
  const json = await getStats().catch(() => null);
  setTimeout(poll, POLL_MS);
  document.body.classList.toggle("stale", !json);
  if (!json) return byId("status").replaceChildren(span("bad", "● No answer; these figures are old"));
  render(new Stats(json, recentReplies[0]));
  if (recentReplies.push(json) > RECENT_POLLS) recentReplies.shift();
}

poll();
