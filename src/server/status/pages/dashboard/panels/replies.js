// Replies by status.

const MANY_ERRORS = 0.05; // As in the alert rules.
const REPLY_CLASSES = {
  "1xx": ["switched protocol", "neutral"],
  "2xx": ["success", "good"],
  "3xx": ["redirect", "neutral"],
  "4xx": ["client error", "neutral"],
  499: ["client left first", "neutral"],
  "5xx": ["server error", "bad"],
};

/** Pairs of a status and its count, for each class as the history names it. */
function repliesByClass(stats) {
  const classOf = (code) => (code === "499" ? code : `${code[0]}xx`);
  const classes = new Map();
  for (const entry of stats.ranked("twostep_requests_total", "code")) {
    classes.set(classOf(entry[0]), [...(classes.get(classOf(entry[0])) ?? []), entry]);
  }
  return classes;
}

function replies(stats) {
  const classes = [...repliesByClass(stats)].sort(([a], [b]) => a.localeCompare(b));
  if (!classes.length) return [note("No requests yet.")];
  const whole = stats.total("twostep_requests_total");
  return classes.map(([name, codes]) => {
    const [meaning, color] = REPLY_CLASSES[name] ?? ["", "neutral"];
    const count = sumOfCounts(codes);
    const label = span("", codes.length > 1 ? name : codes[0][0], span("muted", ` ${meaning}`));
    const each = codes.length > 1 ? note(codes.map(([code, n]) => `${code}\u00a0×\u00a0${number(n)}`).join(", ")) : "";
    return keyed(name, shareBar(label, count, { [color]: count }, whole, each));
  });
}

function replyProblems(stats) {
  const classes = repliesByClass(stats);
  const recent = (name) => stats.recent("replies", name, sumOfCounts(classes.get(name) ?? []));
  const errors = recent("5xx");
  if (errors.count <= 0) return [];
  const whole = sum([...classes.keys()].map((name) => recent(name).count));
  const tone = errors.count > MANY_ERRORS * whole ? "bad" : "warn";
  const title = `${percent(errors.count, whole)} of recent replies were 5xx`;
  return [problem("5xx", tone, title, `${number(errors.count)} of ${number(whole)} ${lately(errors)}.`)];
}
