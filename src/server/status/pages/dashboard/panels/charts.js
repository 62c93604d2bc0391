// The history, by cipher.

const COLUMNS = 60;

function chart(stats, field, format) {
  const asShares = byId(`${field}-share`).checked;
  const steps = stats.steps(field, Math.ceil(stats.history.length / COLUMNS));
  const peak = Math.max(0, ...steps.map((step) => step.total / step.seconds));
  const columns = steps.map(({ added, total, seconds, time }) => {
    const used = Object.keys(CIPHERS).filter((cipher) => added[cipher] > 0);
    const lines = used.map((c) => `${CIPHERS[c]}: ${format(added[c] / seconds)}, ${percent(added[c], total)}`);
    const blocks = used.map((cipher) => block(cipher, "height", added[cipher] / (asShares ? total : peak * seconds)));
    return element("div", { title: [new Date(1000 * time).toLocaleTimeString(), ...lines].join("\n") }, ...blocks);
  });
  while (columns.length < COLUMNS / 4) columns.unshift(div(""));

  const seconds = sum(steps.map((step) => step.seconds));
  return [
    div("muted", !peak ? "Nothing in this period" : asShares ? "100%" : format(peak)),
    div("plot", ...columns),
    div("muted", ends(seconds ? ago((seconds * columns.length) / steps.length) : "", "now")),
    legend(steps, seconds),
  ];
}

function legend(steps, seconds) {
  const totals = mapCiphers((cipher) => sum(steps.map((step) => step.added[cipher])));
  const whole = sum(Object.values(totals));
  const entries = Object.entries(totals)
    .filter(([, amount]) => amount > 0)
    .map(([cipher, amount]) => span("", cipherName(cipher), " ", bold(percent(amount, whole))));
  return div("legend", ...entries, whole ? span("muted", inTheLast(seconds)) : "");
}

const handshakeChart = (stats) => chart(stats, "handshakes", rate);
const byteChart = (stats) => chart(stats, "bytes", byteRate);
