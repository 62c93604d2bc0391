#include <algorithm>
#include <array>

#include "base/text.h"
#include "config/sections/sections.h"
#include "config/tls_settings.h"
#include "tls/cert/ca_bundle.h"
#include "tls/cert/client_trust.h"

namespace twostep::config {
namespace {

using Kind = YamlNode::Kind;

Result<tls::Version> parse_version(std::string_view text) {
  const std::string word = to_lower(text);
  if (word == "1.2" || word == "tlsv1.2") return tls::Version::kTls12;
  if (word == "1.3" || word == "tlsv1.3") return tls::Version::kTls13;
  return fail(R"(twostep does not speak version {}; write "1.2" or "1.3")", quote(text));
}

bool is_retired_version(std::string_view text) {
  constexpr std::string_view kRetired[] = {"sslv2", "sslv3", "tlsv1", "tlsv1.0", "tlsv1.1", "1.0", "1.1"};
  return std::ranges::count(kRetired, to_lower(text)) > 0;
}

/// One version, or the oldest in a list such as nginx's `ssl_protocols`.
void read_min_version(const Value& value, std::optional<tls::Version>& min_version) {
  std::vector<Value> words = value.words(R"(write "1.2" or "1.3")");
  const auto is_retired = [](const Value& word) { return is_retired_version(word.text().value_or("")); };
  if (!std::ranges::all_of(words, is_retired) && std::erase_if(words, is_retired) > 0) {
    value.warn("ignoring the versions before TLS 1.2, which twostep does not speak; remove them");
  }
  const std::vector<tls::Version> versions = Value::read_each<tls::Version>(words, parse_version);
  if (!versions.empty()) min_version = std::ranges::min(versions);
}

/// An unquoted `[A|B]` reaches us as a list that holds "A|B".
std::optional<std::string> read_cipher_text(const Value& item) {
  const auto text = item.text();
  if (!text) return std::nullopt;
  if (text->find('|') == std::string_view::npos || text->find('[') != std::string_view::npos)
    return std::string(*text);
  item.error(
      "YAML takes the brackets of a group for its own; put them in quotes, as in \"[A|B]\", or nest a list: "
      "[[A, B]]");
  return std::nullopt;
}

std::optional<std::vector<tls::CipherItem>> read_cipher_items(const std::vector<Value>& entries) {
  std::vector<tls::CipherItem> items;
  bool good = !entries.empty();
  const auto text_of = [&](const Value& item) {
    const auto text = read_cipher_text(item);
    good &= text.has_value();
    return text.value_or("");
  };
  for (const Value& entry : entries) {
    if (!entry.is(Kind::kList)) {
      items.emplace_back(text_of(entry));
      continue;
    }
    std::vector<std::string> group;
    for (const Value& member : entry.items()) group.push_back(text_of(member));
    items.emplace_back(std::move(group));
  }
  return good ? std::optional(std::move(items)) : std::nullopt;
}

std::optional<tls::ParsedCiphers> read_ciphers(const Value& value, tls::Version version) {
  std::vector<Value> entries = {value};
  std::optional<tls::ParsedCiphers> parsed;
  if (value.is(Kind::kList)) {
    entries = value.some_items("list at least one suite, or remove the key");
    if (const auto items = read_cipher_items(entries)) parsed = tls::parse_ciphers(*items, version);
  } else if (const auto text = value.text()) {
    parsed = tls::parse_ciphers(*text, version);
  }
  if (!parsed) return std::nullopt;
  for (const auto& [item, text] : parsed->errors) entries[item].error("{}", text);
  for (const auto& [item, text] : parsed->warnings) entries[item].warn("{}", text);
  return parsed->errors.empty() ? parsed : std::nullopt;
}

void read_cipher_lists(Section& section, PolicySettings& policy) {
  const Value ciphers = section["ciphers"];
  const auto older = read_ciphers(ciphers, tls::Version::kTls12);
  const auto newer = read_ciphers(section["ciphers_tls13"], tls::Version::kTls13);
  if (older) policy.ciphers = older->list;
  if (older && !older->tls13.empty()) {
    policy.ciphers_tls13 = older->tls13;
    if (newer && newer->list != older->tls13) {
      ciphers.warn("ciphers_tls13 overrides the TLS 1.3 suites in this list; remove them here");
    }
  }
  if (newer) policy.ciphers_tls13 = newer->list;
}

/// Null if either file does not load.
std::shared_ptr<tls::ClientTrust> load_client_trust(const Value& ca, const Value& crl,
                                                    const PolicySettings::ClientAuth& paths) {
  auto& trust = ca.reading().client_trusts[paths.ca_path + '\0' + paths.crl_path];
  if (trust) return trust;
  const auto authorities = load_authorities(ca, paths.ca_path);
  if (!authorities) return nullptr;
  if (paths.crl_path.empty()) return trust = std::make_shared<tls::ClientTrust>(authorities);

  std::vector<std::string> warnings;
  trust = crl.take(tls::ClientTrust::load(authorities, paths.crl_path, WallClock::now(), warnings))
              .value_or(nullptr);
  for (const std::string& warning : warnings) crl.warn("{}", warning);
  return trust;
}

PolicySettings::ClientAuth read_client_auth(const Value& value) {
  constexpr std::array<std::string_view, 2> kModes = {"optional", "required"};
  PolicySettings::ClientAuth settings;
  if (value.is_off()) return settings;
  tls::ClientAuth& auth = settings.loaded.emplace();
  Section section(value);
  const Value ca = section.require("ca", "clients.pem");
  const Value crl = section["crl"];
  const bool has_ca = ca.read_file_path(settings.ca_path);
  if (!crl.read_file_path(settings.crl_path)) settings.crl_path.clear();
  if (has_ca) auth.trust = load_client_trust(ca, crl, settings);
  section["mode"].choose(auth.required, kModes);
  return settings;
}

}  // namespace

std::shared_ptr<const tls::CaBundle> load_authorities(const Value& blamed, const std::string& path) {
  auto& bundle = blamed.reading().authorities[path];
  if (bundle) return bundle;
  bundle =
      blamed.take(path.empty() ? tls::CaBundle::load_system() : tls::CaBundle::load(path)).value_or(nullptr);
  if (bundle && !bundle->damage().empty()) blamed.warn("{}", bundle->damage());
  return bundle;
}

void read_policy(Section& section, PolicySettings& policy) {
  read_min_version(section["min_version"], policy.min_version);
  read_cipher_lists(section, policy);
  if (const Value auth = section["client_auth"]) policy.client_auth = read_client_auth(auth);
}

}  // namespace twostep::config
