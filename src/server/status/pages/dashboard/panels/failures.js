// Why handshakes failed, and what to do about it.

/** Browsers reject such a certificate until they are told to go on, and the demo has one. */
function servesOnlySelfSigned(stats) {
  const flags = stats.series("twostep_certificate_self_signed");
  const hasOthers = stats.acme.length || stats.series("twostep_certificate_directory_cached").length;
  return flags.length > 0 && flags.every((each) => each.value) && !hasOthers;
}

const SELF_SIGNED_REJECTED = {
  cause: "the client rejected the self-signed certificate, as browsers do until they are told to go on",
  remedy: "for real visitors, get a certificate from an authority",
  harmless: true,
};

/** Each reason with its count and its words, `harmful` ones apart from `harmless` ones. */
function sortFailures(stats) {
  const words = { ...stats.failures };
  if (servesOnlySelfSigned(stats)) words.certificate_rejected = SELF_SIGNED_REJECTED;
  const sorted = { harmful: [], harmless: [] };
  for (const [reason, count] of stats.ranked("twostep_handshake_failures_total", "reason")) {
    sorted[words[reason].harmless ? "harmless" : "harmful"].push([reason, count, words[reason]]);
  }
  return sorted;
}

function failures(stats) {
  const draw = ([reason, count, { cause, remedy, harmless }]) => {
    const recent = stats.recent("failures", reason, count);
    const figure = span(recent.count > 0 && !harmless ? "warn" : "", number(count));
    const when = recent.count > 0 ? ` · the latest ${ago(recent.quiet)}` : "";
    const advice = remedy ? div("remedy", sentence(remedy)) : "";
    return keyed(reason, div("", ends(sentence(cause), figure), advice, div("muted", copyable(reason), when)));
  };
  const { harmful, harmless } = sortFailures(stats);
  const list = (entries) => div("list", ...entries.map(draw));
  const parts = [harmful.length ? list(harmful) : note("None.")];
  if (harmless.length) parts.push(keyed("harmless", captioned("Harmless, and not counted", [list(harmless)])));
  return parts;
}
