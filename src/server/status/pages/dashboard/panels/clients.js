// The kinds of client: who they are, what they got, and why.

// The one beyond those that are shown tells whether there are more.
const heaviestClients = new PacedDocument(`clients.json?limit=${FOLDED_LENGTH + 1}`);
const allClients = new PacedDocument("clients.json");
const NOTABLE_AGE_SECONDS = 10;
const PRE_SHARED_KEY = "0029";

const searchWords = () => byId("client-search").value.trim().toLowerCase();
const isSearching = () => searchWords() !== "" || byId("only-refused").checked;
const clientSource = () => (isSearching() || unfolded.has("clients") ? allClients : heaviestClients);
const refreshClients = () => clientSource().refresh();

function isSought(kind) {
  const texts = [kind.user_agent, kind.fingerprint, kind.listener, CIPHERS[kind.cipher], kind.reason, kind.failure];
  const hasWords = texts.some((text) => text?.toLowerCase().includes(searchWords()));
  return hasWords && (kind.refusals > 0 || !byId("only-refused").checked);
}

function whoItIs(kind, namesListener) {
  const name = kind.user_agent ? bold(kind.user_agent) : span("unnamed", "No User-Agent seen");
  const listener = namesListener ? div("muted", `on ${kind.listener}`) : "";
  return div("who", div("", name), copyable(kind.fingerprint), listener);
}

function whatItGot(kind) {
  const why = div("muted", sentence(kind.detail));
  if (!kind.suite) {
    const remedy = kind.remedy ? div("remedy", sentence(kind.remedy)) : "";
    return div("got", element("b", { class: "bad" }, "Refused"), why, remedy);
  }
  const protocol = kind.fingerprint.startsWith("q") ? "QUIC" : `TLS ${kind.tls_version}`;
  // This is why one program often has two rows.
  const resuming = kind.offer.extensions.includes(PRE_SHARED_KEY) ? ", resuming" : "";
  const earlier = kind.refusals ? span("warn", ` · ${number(kind.refusals)} refused earlier`) : "";
  return div("got", div("", cipherName(kind.cipher), span("muted", ` ${protocol}${resuming}`), earlier), why);
}

function howMuch(kind, whole, now) {
  const parts = { [kind.cipher ?? "bad"]: kind.handshakes };
  const count = span("muted", counted(kind.handshakes, "handshake"));
  const share = bar(bold(percent(kind.handshakes, whole)), count, parts, whole);
  const traffic = kind.bytes_in + kind.bytes_out ? `${bytes(kind.bytes_out)} out, ${bytes(kind.bytes_in)} in` : "";
  return div("much", share, div("muted", ends(traffic, ago(now - kind.last_seen))));
}

/** What the list that is `shown` does not account for. */
function remainder({ clients: kinds, handshakes, left_out }, shown, isWholeTable) {
  const part = (count) => `${percent(count, handshakes)} of ${counted(handshakes, "handshake")}`;
  if (!isWholeTable) {
    const listed = sum(shown.map((kind) => kind.handshakes));
    return `These are the ${shown.length} heaviest kinds, with ${part(listed)}.`;
  }
  const found = `${isSearching() ? `${exactly(shown.length)} of ` : ""}${exactly(kinds.length)}`;
  const leftOut = left_out ? `${part(left_out)} belong to kinds that the table left out.` : "Nothing was left out.";
  return `${found} ${kinds.length === 1 ? "kind" : "kinds"}. ${leftOut}`;
}

function clients(stats) {
  // Until the whole table has come, the heaviest kinds stand in for it.
  const source = clientSource().json ? clientSource() : heaviestClients;
  const { json } = source;
  if (!json) return [note("Loading.")];
  if (!json.handshakes) return [note("No client has connected yet. Open a page through twostep, and it appears here.")];

  const isLong = json.clients.length > FOLDED_LENGTH;
  const isWholeTable = source === allClients || !isLong;
  const shown = (isWholeTable ? json.clients : json.clients.slice(0, FOLDED_LENGTH)).filter(isSought);
  const namesListeners = new Set(json.clients.map((kind) => kind.listener)).size > 1;
  const draw = (kind) => {
    const cells = [whoItIs(kind, namesListeners), whatItGot(kind), howMuch(kind, json.handshakes, stats.time)];
    return keyed([kind.listener, kind.fingerprint, kind.offer, kind.rules], div("kind", ...cells));
  };
  const age = source.ageInSeconds > NOTABLE_AGE_SECONDS ? ` Read ${ago(source.ageInSeconds)}.` : "";
  return [
    div("list", ...shown.map(draw)),
    note(remainder(json, shown, isWholeTable), age),
    ...(isLong && !isSearching() ? [foldButton("clients", "Show every kind")] : []),
  ];
}
