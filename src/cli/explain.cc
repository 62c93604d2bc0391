#include <unistd.h>

#include <cstdio>

#include <nlohmann/json.hpp>

#include "base/features.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/hello_receiver.h"
#include "config/load.h"
#include "quic/explanation.h"
#include "runtime/tls_contexts.h"
#include "tls/cert/credential.h"
#include "tls/server/captured_hello.h"
#include "tls/server/explanation.h"

namespace twostep::cli {
namespace {

constexpr size_t kMaxCaptureBytes = 1 << 20;

/// One finding: a key in JSON, and a labelled line in text unless it has no value.
struct Row {
  std::string_view key;
  std::string_view label;
  std::string value;  // Null in JSON when empty.
};

std::string offered_suites(const tls::Explanation& explanation) {
  std::string names;
  for (const uint16_t id : explanation.offered) {
    const tls::Suite* suite = tls::find_suite(id);
    const bool is_ours = suite != nullptr && suite->version() == explanation.version;
    // Another AEAD is never chosen, but it can decide the leaning.
    const tls::Family family = tls::family_of(id, *explanation.version);
    if (!is_ours && family == tls::Family::kNone) continue;
    if (!names.empty()) names += ':';
    names += is_ours
                 ? std::string(suite->openssl_name)
                 : fmt::format("0x{:04X}({}{})", id, tls::is_draft_chacha(id) ? "draft-" : "", name(family));
  }
  return names;
}

std::vector<Row> rows_of(const tls::Explanation& explanation, const tls::ServerContext& context) {
  const tls::Session& session = explanation.session;
  const std::optional<tls::Version>& version = explanation.version;
  const tls::Policy& policy = context.policy_for(session.server_name);
  const std::string server_name = quote(session.server_name);
  return {
      {"server_name", "Server name", server_name.substr(1, server_name.size() - 2)},
      {"ech", "ECH", std::string(name(session.ech))},
      {"ech_detail", "", std::string(describe(session.ech))},
      {"version", "TLS version", std::string(version ? name(*version) : "")},
      {"offered", "Client offers", offered_suites(explanation)},
      {"policy", "Policy", version ? policy.ciphers_for(*version).to_string() : ""},
      {"leaning", "Leaning", std::string(session.leaning_name())},
      {"suite", "Suite", std::string(session.suite_name())},
      {"certificate", "Certificate", session.credential != nullptr ? session.credential->describe() : ""},
      {"reason", "Reason", std::string(session.reason_name())},
      {"failure", "Refused", explanation.failure},
      {"detail", "Because",
       explanation.failure.empty() ? std::string(describe(session.choice.reason))
                                   : explanation.failure_detail},
  };
}

void print(const std::vector<Row>& rows, bool as_json) {
  if (as_json) {
    Json object;
    for (const Row& row : rows) object[std::string(row.key)] = row.value.empty() ? Json() : Json(row.value);
    fmt::print("{}\n", json_text(object));
  } else {
    for (const Row& row : rows) {
      if (!row.value.empty()) fmt::print("{:<15}{}\n", row.label, row.value);
    }
  }
  std::fflush(stdout);
}

Result<const config::Listener*> find_listener(const config::Config& config, const std::string& name) {
  std::string names;
  for (const config::Listener& listener : config.listeners) {
    if (listener.tls == nullptr) continue;
    if (name.empty() || name == listener.name) return &listener;
    names += (names.empty() ? "" : ", ") + listener.name;
  }
  if (names.empty()) return fail("no listener speaks TLS; add one in http or tcp mode");
  return fail("no TLS listener is named {}; choose from {}", quote(name), names);
}

Result<tls::Explanation> explain_capture(const tls::ServerContext& context, const std::string& bytes) {
  if (!tls::is_quic_packet(bytes)) return explain_hello(context, as_bytes(bytes), WallClock::now());
  if constexpr (kHasHttp3) return quic::explain_initials(context, as_bytes(bytes));
  return fail("it is QUIC, and this twostep was built without HTTP/3");
}

Result<> explain_file(const tls::ServerContext& context, const ExplainOptions& options) {
  const bool from_stdin = options.hello_path == "-";
  const Result<std::string> capture = from_stdin ? read_all(STDIN_FILENO, "standard input", kMaxCaptureBytes)
                                                 : read_file(options.hello_path, kMaxCaptureBytes);
  if (!capture) return tl::unexpected(capture.error());
  const auto explanation =
      tls::read_captured_hello(*capture).and_then(std::bind_front(explain_capture, std::cref(context)));
  const std::string_view source = from_stdin ? "standard input" : std::string_view(options.hello_path);
  if (!explanation) return fail("{} holds no whole ClientHello: {}", source, explanation.error());
  print(rows_of(*explanation, context), options.json);
  return {};
}

/// Explains each client that connects, until a signal says to stop.
Result<> explain_visitors(const config::Listener& listener, const tls::ServerContext& context,
                          const config::ListenAddress& address, bool as_json) {
  return receive_hellos(listener, context, address,
                        [&](const std::string& client, const Result<tls::Explanation>& explanation) {
                          if (!explanation)
                            return fmt::print(stderr, "{} sent no ClientHello: {}\n", client,
                                              explanation.error());
                          std::vector<Row> rows = rows_of(*explanation, context);
                          rows.insert(rows.begin(), {"client", "Client", client});
                          if (!as_json) fmt::print("\n");
                          print(rows, as_json);
                        });
}

int report(const std::string& error, int status) {
  fmt::print(stderr, "twostep: {}\n", error);
  return status;
}

}  // namespace

int explain(const ExplainOptions& options) {
  if (options.hello_path.empty() == options.listen.empty()) {
    return report("explain needs either a HELLO or --listen ADDR; see twostep explain --help", kBadUsage);
  }
  const config::Loaded loaded = config::load_file(options.config_path);
  for (const std::string& error : loaded.errors) fmt::print(stderr, "{}\n", error);
  if (loaded.config == nullptr) return kBadUsage;
  const Result<const config::Listener*> listener = find_listener(*loaded.config, options.listener);
  if (!listener) return report(listener.error(), kBadUsage);
  const auto contexts = runtime::TlsContexts::make(*loaded.config);
  if (!contexts) return report(contexts.error(), kBadUsage);
  const tls::ServerContext& context = *contexts->by_listener[*listener - loaded.config->listeners.data()];

  if (options.listen.empty()) {
    const Result<> explained = explain_file(context, options);
    return explained ? kSuccess : report(explained.error(), kBadUsage);
  }
  const Result<config::ListenAddress> address = config::ListenAddress::parse(options.listen);
  if (!address) return report("--listen: " + address.error(), kBadUsage);
  const Result<> listened = explain_visitors(**listener, context, *address, options.json);
  return listened ? kSuccess : report(listened.error(), kFailure);
}

}  // namespace twostep::cli
