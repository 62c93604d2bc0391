#include <unistd.h>

#include <cstdio>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "config/load.h"
#include "tls/captured_hello.h"
#include "tls/cert/credential.h"
#include "tls/explanation.h"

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
  std::string out;
  for (const Row& row : rows) {
    if (as_json) {
      out += fmt::format("{}\"{}\": {}", out.empty() ? "{" : ", ", row.key, row.value.empty() ? "null" : "");
      if (!row.value.empty()) append_json_string(out, row.value);
    } else if (!row.value.empty()) {
      out += fmt::format("{:<15}{}\n", row.label, row.value);
    }
  }
  fmt::print("{}{}", out, as_json ? "}\n" : "");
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

Result<> explain_file(const tls::ServerContext& context, const ExplainOptions& options) {
  const bool from_stdin = options.hello_path == "-";
  const Result<std::string> capture = from_stdin ? read_all(STDIN_FILENO, "standard input", kMaxCaptureBytes)
                                                 : read_file(options.hello_path, kMaxCaptureBytes);
  if (!capture) return tl::unexpected(capture.error());
  const auto explanation = tls::read_captured_hello(*capture).and_then([&](const std::string& records) {
    return explain_hello(context, as_bytes(records), WallClock::now());
  });
  const std::string_view source = from_stdin ? "standard input" : std::string_view(options.hello_path);
  if (!explanation) return fail("{} holds no ClientHello: {}", source, explanation.error());
  if (!*explanation) return fail("{} ends before the ClientHello does; capture all of its records", source);
  print(rows_of(**explanation, context), options.json);
  return {};
}

}  // namespace

int explain(const ExplainOptions& options) {
  const config::Loaded loaded = config::load_file(options.config_path);
  for (const std::string& error : loaded.errors) fmt::print(stderr, "{}\n", error);
  if (loaded.config == nullptr) return kBadUsage;

  const Result<> outcome =
      find_listener(*loaded.config, options.listener).and_then([&](const config::Listener* listener) {
        return explain_file(*listener->tls, options);
      });
  if (!outcome) fmt::print(stderr, "twostep: {}\n", outcome.error());
  return outcome ? kSuccess : kBadUsage;
}

}  // namespace twostep::cli
