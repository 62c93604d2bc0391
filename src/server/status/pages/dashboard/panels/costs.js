// What each cipher costs the server, and what ChaCha20 saves its clients.

const RECORDS_FOR_A_FIRM_COST = 3000; // The server times about one in thirty.

function costs(stats) {
  const seconds = stats.byCipher("twostep_crypto_seconds_total");
  const carried = stats.byCipher("twostep_plaintext_bytes_total");
  const records = stats.byCipher("twostep_records_total");
  const isRough = (cipher) => records[cipher] > 0 && records[cipher] < RECORDS_FOR_A_FIRM_COST;
  const rows = Object.keys(CIPHERS).flatMap((cipher) => {
    const kernels = stats.series("twostep_kernel_info", { cipher }).map((each) => each.labels.kernel);
    if (!kernels.length && !carried[cipher]) return [];
    const cost = carried[cipher] ? ((1e9 * seconds[cipher]) / carried[cipher]).toFixed(2) : "–";
    return [row(cipherName(cipher), kernels.join(", ") || "boringssl", isRough(cipher) ? `~${cost}` : cost)];
  });
  return [
    table(["Cipher", "Kernel", "ns/byte"], rows),
    priceOfChaCha(seconds, carried, stats.total("process_cpu_seconds_total")),
    ...benefitOfChaCha(stats.total("twostep_client_seconds_saved_total")),
    ...(Object.keys(CIPHERS).some(isRough) ? [note("~ Rough, until more records have been timed.")] : []),
  ];
}

function priceOfChaCha(seconds, carried, allSeconds) {
  const aes = carried["aes-256-gcm"] > carried["aes-128-gcm"] ? "aes-256-gcm" : "aes-128-gcm";
  if (!carried[aes] || !carried[CHACHA]) {
    return note("The price of ChaCha20 shows once it and AES-GCM have carried data.");
  }
  const extra = seconds[CHACHA] - (carried[CHACHA] * seconds[aes]) / carried[aes];
  const amount = bold(`${duration(Math.abs(extra))} ${extra < 0 ? "less" : "more"} CPU`);
  const baseline = ` than ${CIPHERS[aes]} would have for the same ${bytes(carried[CHACHA])}`;
  const share = `: ${percent(Math.abs(extra), allSeconds)} of all CPU used.`;
  return paragraph("Serving ChaCha20 took ", amount, baseline, share);
}

function benefitOfChaCha(saved) {
  if (!saved) return [];
  const amount = bold(`an estimated ${duration(digits(2)(saved))}`);
  return [paragraph("It saved clients ", amount, " of decryption, if those that lean to it lack AES instructions.")];
}
