// The build, the headline, and the period that the totals cover.

const uptime = (stats) => roughly(stats.time - stats.total("process_start_time_seconds"));

function build(stats) {
  const { version, boringssl } = stats.series("twostep_build_info")[0].labels;
  return [span("", `${version} · BoringSSL ${boringssl} · ${counted(stats.total("twostep_workers"), "worker")}`)];
}

function status(stats) {
  if (!stats.ready) return [span("warn", "● Stopping")];
  const problems = findProblems(stats);
  if (!problems.length) return [span("good", "● Serving")];
  return [span(problems[0].tone, `● ${counted(problems.length, "problem")}`)];
}

const period = (stats) => [span("", `Since the start, ${uptime(stats)} ago`)];
