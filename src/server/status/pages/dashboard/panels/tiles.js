// The headline figures, each with the period that it covers.

const POINTS_FOR_A_RATE = 5;

const tile = (name, figure, period) => element("section", {}, div("muted", name), bold(figure), div("muted", period));

function rateTile(stats, name, field, format) {
  const step = stats.steps(field, POINTS_FOR_A_RATE).at(-1);
  return step ? tile(name, format(step.total / step.seconds), inTheLast(step.seconds)) : tile(name, "–", "measuring");
}

function tiles(stats) {
  const count = (labels) => stats.total("twostep_handshakes_total", labels);
  const shareTile = (name, part, whole) => tile(name, percent(part, whole), "since the start");
  const failed = sumOfCounts(sortFailures(stats).harmful);
  return [
    tile("Open connections", number(stats.total("twostep_connections")), "now"),
    rateTile(stats, "Handshakes", "handshakes", rate),
    rateTile(stats, "Traffic", "bytes", byteRate),
    shareTile("Got ChaCha20", count({ cipher: CHACHA }), count()),
    shareTile("Resumed", count({ resumed: "true" }), count()),
    shareTile("Failed handshakes", failed, count() + failed),
  ];
}
