// Why each cipher was chosen.

// For each reason, its label and any explanation that the label needs.
const REASONS = {
  client_prefers_aes: ["Client lists AES first"],
  client_prefers_chacha: ["Client lists ChaCha20 first"],
  operator_rule: ["A rule in tls.leanings"],
  server_lacks_aes: ["Server has no AES instructions"],
  client_lacks_chacha: ["Client has only draft ChaCha20"],
  server_order: [
    "The policy's ranking",
    "Of the suites that these clients could use, the best ranked left no choice of family. One that lists " +
      "AES-256 and then ChaCha20 gets ChaCha20 if the policy ranks AES-256 lower.",
  ],
};

function reasons(stats) {
  const name = "twostep_cipher_choices_total";
  const ranking = stats.ranked(name, "reason");
  if (!ranking.length) return [note("No handshakes yet.")];
  return ranking.map(([reason, count]) => {
    const [label, ...remarks] = REASONS[reason] ?? [reason];
    const parts = stats.byCipher(name, { reason });
    return keyed(reason, shareBar(label, count, parts, sumOfCounts(ranking), ...remarks.map((text) => note(text))));
  });
}
