// Versions, key exchanges and resumption, by share.

const HTTP_VERSIONS = { http1: "HTTP/1", http2: "HTTP/2", http3: "HTTP/3" };

function protocols(stats) {
  const tls = shares(stats.ranked("twostep_handshakes_total", "version"), (version) => `TLS ${version}`);
  const http = shares(stats.ranked("twostep_requests_total", "protocol"), (name) => HTTP_VERSIONS[name] ?? name);
  return [captioned("Handshakes", tls), captioned("Requests", http)];
}

function keyExchanges(stats) {
  const labelOf = (name) => (name === "none" ? "None: resumed TLS 1.2, or static RSA" : name);
  const bars = shares(stats.ranked("twostep_key_exchanges_total", "key_exchange"), labelOf);
  return bars.length ? bars : [note("No handshakes yet.")];
}

function resumption(stats) {
  const name = "twostep_handshakes_total";
  const bars = stats.ranked(name, "version").map(([version, count]) => {
    const resumed = stats.total(name, { version, resumed: "true" });
    return bar(`TLS ${version}`, `${percent(resumed, count)} of ${number(count)}`, { neutral: resumed }, count);
  });
  return bars.length ? [captioned("Resumed", bars)] : [];
}
