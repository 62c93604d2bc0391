// Refusals at a limit, budgets and queues.

const NEAR_BUDGET = 0.8; // As in the alert rules.

// The limits of the machine and of upstreams, which turn away clients that did nothing wrong.
const CAPACITY_LIMITS = {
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
};
const CLIENT_LIMITS = {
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

const limitAdvice = (limit) => CAPACITY_LIMITS[limit] ?? CLIENT_LIMITS[limit] ?? "";

/** The limits that have refused anything, those that did so lately first. */
function limitsHit(stats) {
  return stats
    .ranked("twostep_limit_refusals_total", "limit")
    .map(([limit, count]) => ({ limit, count, recent: stats.recent("refusals", limit, count) }))
    .sort((a, b) => (b.recent.count > 0) - (a.recent.count > 0));
}

function refusals(stats) {
  const entries = limitsHit(stats).map(({ limit, count }) =>
    keyed(limit, div("", ends(limitAdvice(limit), number(count)), div("muted", copyable(limit)))),
  );
  return [entries.length ? div("list", ...entries) : note("None.")];
}

function budgetsInUse(stats) {
  const measure = (name, format, used, budget) => ({
    name,
    used,
    budget,
    figure: `${format(used)} of ${format(budget)}`,
    tone: used >= budget ? "bad" : used > NEAR_BUDGET * budget ? "warn" : "good",
  });
  return [
    measure("Memory", memory, stats.total("twostep_memory_used_bytes"), stats.total("twostep_memory_budget_bytes")),
    measure("Descriptors", exactly, stats.total("twostep_descriptors_used"), stats.total("twostep_descriptors_budget")),
  ];
}

const budgets = (stats) =>
  budgetsInUse(stats).map(({ name, figure, tone, used, budget }) => bar(name, figure, { [tone]: used }, budget));

function queues(stats) {
  const waiting = stats.ranked("twostep_backend_queue_length", "upstream");
  if (!waiting.length) return [note("No request is waiting for a server.")];
  const draw = ([upstream, length]) => keyed(upstream, row(upstream, exactly(length)));
  return folded("queues", waiting, (shown) => table(["Upstream", "Waiting"], shown.map(draw)));
}

function limitProblems(stats) {
  const refusing = limitsHit(stats)
    .filter(({ recent }) => recent.count > 0)
    .map(({ limit, recent }) => {
      const detail = `${limitAdvice(limit)} ${counted(recent.count, "refusal")} ${lately(recent)}.`;
      return problem(["limit", limit], limit in CAPACITY_LIMITS ? "bad" : "warn", `The limit ${limit} was hit`, detail);
    });
  const scarce = budgetsInUse(stats)
    .filter(({ tone }) => tone !== "good")
    .map(({ name, tone, figure }) => problem(["budget", name], tone, `${name}: ${figure} in use`));
  return [...refusing, ...scarce];
}
