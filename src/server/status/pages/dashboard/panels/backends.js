// The servers of each upstream.

// With their tones, in the order that they are listed.
const SERVER_STATES = { down: "bad", removed: "warn", "not checked": "muted", up: "good" };

function servers(stats) {
  const gauge = (name) => stats.lookup(name, "upstream", "server");
  const [up, checked] = [gauge("twostep_backend_up"), gauge("twostep_backend_checked")];
  const inFlight = "twostep_backend_requests_in_flight";
  const requestsAt = gauge(inFlight);
  const stateOf = (labels) => {
    if (up(labels) === undefined) return "removed";
    if (!up(labels)) return "down";
    return checked(labels) ? "up" : "not checked";
  };
  const draining = stats.series(inFlight).filter(({ labels }) => stateOf(labels) === "removed");
  return [...stats.series("twostep_backend_up"), ...draining].map(({ labels }) => ({
    ...labels,
    state: stateOf(labels),
    inFlight: requestsAt(labels) ?? 0,
  }));
}

function backends(stats) {
  const rank = ({ state }) => Object.keys(SERVER_STATES).indexOf(state);
  const listed = servers(stats).sort((a, b) => rank(a) - rank(b));
  if (!listed.length) return [note("None configured.")];
  const draw = ({ upstream, server, state, inFlight }) => {
    const name = span("", upstream, " ", copyable(server));
    return keyed([upstream, server], row(name, span(SERVER_STATES[state], state), exactly(inFlight)));
  };
  return folded("backends", listed, (shown) => table(["Server", "State", "In flight"], shown.map(draw)));
}

function backendProblems(stats) {
  const current = servers(stats).filter(({ state }) => state !== "removed");
  const ailing = new Set(current.filter(({ state }) => state === "down").map(({ upstream }) => upstream));
  return [...ailing].map((upstream) => {
    const all = current.filter((each) => each.upstream === upstream);
    const down = all.filter(({ state }) => state === "down").length;
    const key = ["upstream", upstream];
    if (down < all.length) {
      return problem(key, "warn", `Upstream ${upstream} has ${down} of ${all.length} servers down`);
    }
    const which = down === 1 ? "Its only server is down." : `Its ${down} servers are all down.`;
    return problem(key, "bad", `Upstream ${upstream} has no working server`, `${which} The log says why.`);
  });
}
