// The names whose certificates come by ACME.

const isValid = ({ expires }, stats) => expires > stats.time;

function plight(entry, stats) {
  if (isValid(entry, stats)) return `is not renewed, and expires ${fromNow(entry.expires - stats.time)}`;
  if (entry.expires) return "has expired";
  return entry.renews ? "is not renewed" : "has no certificate yet"; // A name on demand comes without its expiry.
}

function failedOrder({ on_demand, failure }, stats) {
  // Only a handshake starts an order on demand.
  const next = `${on_demand ? "A handshake may try again" : "The next try is"} ${fromNow(failure.retry - stats.time)}.`;
  return [
    span("", `Attempt ${failure.count} failed: `, element("code", {}, failure.error)),
    ...(failure.cause ? [`Likely cause: ${failure.cause}`] : []),
    next,
  ];
}

/** Names that lack a certificate or fail to renew it. Listed names come first, and of those the unserved. */
function acmeProblems(stats) {
  const entries = stats.acme.filter((each) => each.failure || !isValid(each, stats));
  entries.sort((a, b) => a.on_demand - b.on_demand || isValid(a, stats) - isValid(b, stats));
  return entries.map((entry) => {
    const { name, on_demand, failure } = entry;
    const title = `${name}${on_demand ? " (on demand)" : ""} ${plight(entry, stats)}`;
    const details = failure ? failedOrder(entry, stats) : ["It is being ordered."];
    return problem(["acme", name], failure && !on_demand ? "bad" : "warn", title, ...details);
  });
}

function managed(stats) {
  const draw = (entry) => {
    const { name, expires, renews, failure } = entry;
    if (!isValid(entry, stats)) return keyed(name, row(name, "–", span("warn", expires ? "expired" : "waiting")));
    const renewal = dated(failure ? "bad" : "good", failure ? "failing" : fromNow(renews - stats.time), renews);
    return keyed(name, row(name, dated("", fromNow(expires - stats.time), expires), renewal));
  };
  const entries = stats.acme.filter((each) => !each.on_demand).sort((a, b) => a.renews - b.renews);
  if (!entries.length) return [];
  return folded("managed", entries, (shown) => table(["Name", "Expires", "Renews"], shown.map(draw)));
}
