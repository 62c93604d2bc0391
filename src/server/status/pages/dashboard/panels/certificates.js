// The certificates that an operator must renew, and what else can be wrong with one.

const EXPIRES_SOON = 14 * DAY; // As in the alert rules.
const EXPIRES_VERY_SOON = 7 * DAY;

/** Leaves out what ACME renews, since few days are normal for a short-lived certificate. */
function configuredCertificates(stats) {
  const managedUntil = new Map(stats.acme.map(({ name, expires }) => [name, expires]));
  const startOf = stats.lookup("twostep_certificate_start_timestamp_seconds", "file", "name", "key_type");
  return stats
    .series("twostep_certificate_expiry_timestamp_seconds")
    .filter(({ labels, value }) => managedUntil.get(labels.name) !== value)
    .map(({ labels, value }) => ({
      name: labels.name || labels.file,
      detail: labels.key_type,
      source: labels.file,
      starts: startOf(labels),
      expires: value,
    }));
}

/** Of each directory's cached certificates, the one that expires first. */
function directoryCertificates(stats) {
  const expiryOf = stats.lookup("twostep_certificate_directory_expiry_timestamp_seconds", "directory");
  return stats.series("twostep_certificate_directory_next_expiry_info").map(({ labels }) => ({
    name: labels.name,
    detail: "first of its directory",
    source: labels.directory,
    expires: expiryOf(labels),
  }));
}

/** A certificate's `tone`, its `state` in words, and the `time` that the state is about. */
function validity({ starts, expires }, now) {
  const left = expires - now;
  if (left <= 0) return { tone: "bad", state: "has expired", time: expires, verb: "ran out" };
  if (starts > now) return { tone: "bad", state: "is not valid yet", time: starts, verb: "begins" };
  const tone = left < EXPIRES_VERY_SOON ? "bad" : left < EXPIRES_SOON ? "warn" : "good";
  return { tone, state: `expires ${fromNow(left)}`, time: expires, verb: "runs out" };
}

/** The worst first. */
function judgedCertificates(stats) {
  return [...configuredCertificates(stats), ...directoryCertificates(stats)]
    .map((each) => ({ ...each, ...validity(each, stats.time), key: [each.source, each.name, each.detail] }))
    .sort((a, b) => (b.tone === "bad") - (a.tone === "bad") || a.expires - b.expires);
}

const dated = (tone, text, time) => span("", div(tone, text), div("muted", date(time)));

function certificates(stats) {
  const all = judgedCertificates(stats);
  if (!all.length) return [note(stats.acme.length ? "None that you must renew." : "None loaded.")];
  const draw = ({ key, name, detail, tone, state, time }) =>
    keyed(key, ends(span("", div("", name), div("muted", detail)), dated(tone, state, time)));
  return folded("certificates", all, (shown) => div("list", ...shown.map(draw)));
}

function certificateProblems(stats) {
  const invalid = judgedCertificates(stats)
    .filter(({ tone }) => tone !== "good")
    .map(({ key, name, source, tone, state, time, verb }) => {
      const detail = span("", `The validity of its chain ${verb} on ${date(time)}. See `, copyable(source));
      return problem(key, tone, `The certificate for ${name} ${state}`, detail);
    });
  const unstapled = stats
    .series("twostep_ocsp_stapled")
    .filter(({ value }) => !value)
    .map(({ labels }) => {
      const title = `The certificate for ${labels.name} has no OCSP staple`;
      return problem(["staple", labels], "warn", title, "The log says whether it is revoked or its responder fails.");
    });
  const staleLists = stats
    .series("twostep_crl_next_update_timestamp_seconds")
    .filter(({ value }) => value < stats.time)
    .map(({ labels, value }) => {
      const detail = span("", `Its next update was due on ${date(value)}. See `, copyable(labels.file));
      return problem(["list", labels], "warn", `The revocation list of ${labels.issuer} has expired`, detail);
    });
  return [...invalid, ...unstapled, ...staleLists];
}
