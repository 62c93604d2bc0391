// What needs an operator. Each panel finds the problems of its own subject.

/** `tone` is "bad" if clients suffer now or soon will, and else "warn". `key` tells it from all the others. */
const problem = (key, tone, title, ...details) => ({ key, tone, title, details });

/** When the events of a `Stats.recent` happened. */
const lately = ({ seconds, quiet }) => `${inTheLast(seconds)}, the latest ${ago(quiet)}`;

function reloadProblems(stats) {
  if (stats.total("twostep_last_reload_successful")) return [];
  const loaded = date(stats.total("twostep_config_loaded_timestamp_seconds"));
  const detail = `The configuration of ${loaded} still runs. The log says why.`;
  return [problem("reload", "warn", "The last reload failed", detail)];
}

/** The worst first. */
function findProblems(stats) {
  const finders = [backendProblems, replyProblems, certificateProblems, acmeProblems, limitProblems, reloadProblems];
  return finders.flatMap((find) => find(stats)).sort((a, b) => (b.tone === "bad") - (a.tone === "bad"));
}

function trouble(stats) {
  const draw = ({ key, tone, title, details }) =>
    keyed(key, div("problem", element("b", { class: tone }, title), ...details.map((detail) => paragraph(detail))));
  const problems = findProblems(stats);
  return problems.length ? folded("trouble", problems, (shown) => div("list", ...shown.map(draw))) : [];
}
