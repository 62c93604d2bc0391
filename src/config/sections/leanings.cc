#include "base/text.h"
#include "config/sections/sections.h"
#include "tls/policy/leaning_rule.h"

namespace twostep::config {
namespace {

Result<tls::Family> parse_leaning(std::string_view text) {
  for (const tls::Family family : {tls::Family::kAes, tls::Family::kChaCha}) {
    if (equals_ignoring_case(text, name(family))) return family;
  }
  return fail("unknown value {}; write aes or chacha", quote(text));
}

tls::LeaningRule read_leaning_rule(const Value& entry) {
  // An empty condition could mean everyone or no one.
  constexpr std::string_view kIfEmpty = "list at least one, or remove the key";
  tls::LeaningRule rule;
  Section section(entry);
  section.require("leaning", "chacha").read(rule.leaning, parse_leaning);
  const Value networks = section["networks"];
  const Value names = section["names"];
  const Value fingerprints = section["fingerprints"];
  if (networks) rule.networks = read_networks(networks, kIfEmpty);
  if (names) rule.names = Value::read_each<std::string>(names.words(kIfEmpty), parse_server_name);
  if (fingerprints)
    rule.fingerprints =
        Value::read_each<tls::Fingerprint>(fingerprints.words(kIfEmpty), tls::Fingerprint::parse);
  if (!networks && !names && !fingerprints)
    entry.error(
        "this leaning has no condition; add networks, names or fingerprints, or networks: all for everyone");
  return rule;
}

}  // namespace

std::vector<tls::LeaningRule> read_leanings(const Value& value) {
  std::vector<tls::LeaningRule> rules;
  if (value.is_off()) return rules;
  for (const Value& entry : value.maps("{leaning: chacha, networks: [10.8.0.0/16]}"))
    rules.push_back(read_leaning_rule(entry));
  return rules;
}

}  // namespace twostep::config
