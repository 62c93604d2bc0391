// Response times and record sizes, by cipher.

/** The series of a histogram that have these labels, as one. Its buckets are cumulative, and the last has no bound. */
function histogram(stats, name, labels) {
  const series = stats.series(name, labels);
  const across = (valueOf) => sum(series.map(valueOf));
  return {
    count: across((each) => each.count),
    sum: across((each) => each.sum),
    bounds: series[0]?.buckets.map((bucket) => bucket.le).slice(0, -1) ?? [],
    upTo: (index) => across((each) => each.buckets[index]?.count ?? 0),
  };
}

function responseTimes(stats) {
  const rows = Object.keys(CIPHERS).flatMap((cipher) => {
    const times = histogram(stats, "twostep_response_seconds", { cipher });
    if (!times.count) return [];
    const bound = times.bounds.find((_, index) => times.upTo(index) >= 0.95 * times.count);
    const most = bound ? `≤\u00a0${duration(bound)}` : `>\u00a0${duration(times.bounds.at(-1))}`;
    return [keyed(cipher, row(cipherName(cipher), duration(digits(2)(times.sum / times.count)), most))];
  });
  if (!rows.length) return [note("No responses yet.")];
  return [
    table(["Cipher", "Mean", "95% take"], rows),
    note("From a request's head to the end of its response, so the backend, the size and the network count too."),
  ];
}

function sizes(stats) {
  const name = "twostep_record_size_bytes";
  const { count, bounds } = histogram(stats, name);
  if (!count) return [note("No records sent yet.")];
  const ofCipher = mapCiphers((cipher) => histogram(stats, name, { cipher }));
  return bounds.map((bound, index) => {
    const parts = mapCiphers((cipher) => ofCipher[cipher].upTo(index) - ofCipher[cipher].upTo(index - 1));
    const range = `${exactly((bounds[index - 1] ?? 0) + 1)} to ${exactly(bound)} bytes`;
    return div("muted", bar(range, percent(sum(Object.values(parts)), count), parts, count));
  });
}
