#include "cli/explanation_rows.h"

#include <cstdio>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/text.h"
#include "tls/cert/credential.h"

namespace twostep::cli {
namespace {

/// Those that matter under the agreed version. An AEAD that twostep lacks is never chosen, but can decide the
/// leaning.
std::string offered_suites(const tls::Offer& offer, tls::Version version) {
  std::vector<std::string> names;
  for (const uint16_t id : offer.suites) {
    const tls::Suite* suite = tls::find_suite(id);
    if (suite != nullptr ? suite->version() == version : tls::family_of(id, version) != tls::Family::kNone)
      names.push_back(tls::suite_name(id));
  }
  return fmt::format("{}", fmt::join(names, ":"));
}

}  // namespace

std::vector<Row> rows_of(const tls::Explanation& explanation, const tls::Policy& policy) {
  const tls::Session& session = explanation.session;
  const std::optional<tls::Version>& version = explanation.version;
  const std::string server_name = quote(session.server_name);
  return {
      {"server_name", "Server name", server_name.substr(1, server_name.size() - 2)},
      {"fingerprint", "Fingerprint", std::string(session.fingerprint.text())},
      {"ech", "ECH", std::string(name(session.ech))},
      {"ech_detail", "", std::string(describe(session.ech))},
      {"version", "TLS version", std::string(version ? name(*version) : "")},
      {"offered", "Client offers", version ? offered_suites(explanation.offer, *version) : ""},
      {"policy", "Policy", version ? policy.ciphers_for(*version).to_string() : ""},
      {"leaning", "Leaning", std::string(session.leaning_name())},
      {"rule", "Rule",
       explanation.ruling ? fmt::format("entry {} of tls.leanings", explanation.ruling->entry + 1) : ""},
      {"suite", "Suite", std::string(session.suite_name())},
      {"certificate", "Certificate", session.credential != nullptr ? session.credential->describe() : ""},
      {"reason", "Reason", std::string(session.reason_name())},
      {"failure", "Refused", std::string(explanation.failure ? name(*explanation.failure) : "")},
      {"detail", "Because", explanation.detail},
      {"remedy", "Remedy", explanation.remedy},
  };
}

void print_rows(const std::vector<Row>& rows, bool as_json) {
  if (as_json) {
    Json object;
    for (const Row& row : rows) object[std::string(row.key)] = text_or_null(row.value);
    fmt::print("{}\n", json_text(object));
  } else {
    for (const Row& row : rows) {
      if (!row.value.empty()) fmt::print("{:<15}{}\n", row.label, row.value);
    }
  }
  std::fflush(stdout);
}

}  // namespace twostep::cli
