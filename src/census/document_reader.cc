#include <stdexcept>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "census/document.h"
#include "census/table.h"
#include "http/percent_encoding.h"

namespace twostep::census {
namespace {

/// One value of the document, which throws `Misfit` when it is asked to be what it is not.
class Member {
 public:
  struct Misfit : std::runtime_error {
    using runtime_error::runtime_error;
  };

  Member(const nlohmann::json& value, std::string_view name) : value_(&value), name_(name) {}

  void require(bool condition) const {
    if (!condition) throw Misfit(fmt::format("has a wrong `{}`", name_));
  }

  Member operator[](std::string_view key) const {
    const auto found = value_->find(key);
    if (found == value_->end()) throw Misfit(fmt::format("lacks `{}`", key));
    return {*found, key};
  }

  std::vector<Member> list(size_t most) const {
    require(value_->is_array() && value_->size() <= most);
    std::vector<Member> items;
    for (const nlohmann::json& item : *value_) items.emplace_back(item, name_);
    return items;
  }

  /// Empty for null.
  std::string_view text() const {
    if (value_->is_null()) return {};
    require(value_->is_string());
    return value_->get_ref<const std::string&>();
  }

  /// So small that those of a fleet can be added up.
  uint64_t count() const {
    require(value_->is_number_unsigned() && *value_ < uint64_t{1} << 48);
    return *value_;
  }

  /// Zero for null.
  template <typename Number>
  Number hexadecimal() const {
    const std::optional<Number> number = value_->is_null() ? 0 : parse_number<Number>(text(), 16);
    require(number.has_value());
    return *number;
  }

  /// The one of `choices` that has this name.
  template <typename Choices, typename Name>
  const auto& one_of(const Choices& choices, Name name_of) const {
    const auto found = std::ranges::find(choices, text(), name_of);
    require(found != std::ranges::end(choices));
    return *found;
  }
  template <typename Enum, size_t kCount>
  Enum one_of(const std::array<Enum, kCount>& choices) const {
    return one_of(choices, [](Enum choice) { return name(choice); });
  }

 private:
  const nlohmann::json* value_;
  std::string_view name_;
};

tls::Codes read_codes(const Member& list) {
  tls::Codes codes;
  for (const Member& code : list.list(kLargestOffer)) codes.push_back(code.hexadecimal<uint16_t>());
  return codes;
}

tls::Offer read_offer(const Member& member) {
  tls::Offer offer = {.versions = read_codes(member["versions"]),
                      .suites = read_codes(member["suites"]),
                      .groups = read_codes(member["groups"]),
                      .signature_algorithms = read_codes(member["signature_algorithms"]),
                      .extensions = read_codes(member["extensions"])};
  std::ranges::sort(offer.extensions);
  for (const Member& protocol : member["protocols"].list(kLargestOffer)) {
    const std::string name = http::percent_decode(protocol.text());
    protocol.require(name.size() <= UINT8_MAX);
    offer.protocols += static_cast<char>(name.size()) + name;
  }
  member.require(offer.size() <= kLargestOffer);
  return offer;
}

tls::KeyTiers read_keys(const Member& member) {
  constexpr size_t kMostTiers = 16;
  tls::KeyTiers tiers;
  for (const Member& tier : member.list(kMostTiers)) {
    tls::KeyKinds& kinds = tiers.emplace_back();
    for (const Member& key : tier.list(tls::kKeyKinds.size())) kinds = kinds.with(key.one_of(tls::kKeyKinds));
  }
  return tiers;
}

const tls::Suite& read_suite(const Member& member) {
  return member.one_of(tls::all_suites(), &tls::Suite::name);
}

Sighting read_sighting(const Member& row) {
  const Member rules = row["rules"];
  const auto digest = [&](std::string_view key) { return rules[key].hexadecimal<Digest>(); };
  Sighting seen = {.kind = {.listener = std::string(row["listener"].text()),
                            .offer = read_offer(row["offer"]),
                            .host_entry = digest("host_entry"),
                            .leaning_entry = digest("leaning_entry"),
                            .keys = read_keys(rules["keys"])},
                   .edition = {digest("hosts"), digest("leanings"), digest("certificates")},
                   .user_agent = product_tokens(row["user_agent"].text()),
                   .handshakes = row["handshakes"].count(),
                   .demand = row["running"]["client_auth"].one_of(kDemands)};
  // A row may be younger than a handshake whose certificate it counts.
  uint64_t rest = seen.handshakes;
  for (const Showing showing : kShowings)
    rest -= seen.showings[showing] = std::min(rest, row["client_certificates"][name(showing)].count());

  if (const Member suite = row["running"]["suite"]; !suite.text().empty()) seen.suite = &read_suite(suite);
  if (!row["suite"].text().empty()) seen.got = read_suite(row["suite"]).name;
  if (seen.got.empty() || !row["failure"].text().empty()) {
    const tls::Failure failure = row["failure"].one_of(tls::kEveryFailure);
    if (seen.got.empty() && !is_mismatch(failure)) seen.kind.fault = failure;
    seen.got = name(failure);
  }
  return seen;
}

}  // namespace

Result<Document> read_document(std::string_view text) {
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (json.is_discarded())
    return fail("is not JSON, or is cut short; save /clients.json of the metrics address");
  try {
    const Member root(json, "");
    const std::vector<Member> rows = root["clients"].list(kLargestDocument);
    if (const uint64_t version = root["version"].count(); version != kDocumentVersion)
      return fail("is in version {} of the format; read it with the twostep that wrote it", version);
    Document document = {.left_out = root["handshakes"].count(),
                         .tls_listeners = root["tls_listeners"].count()};
    for (const Member& row : rows) {
      const Sighting& seen = document.sightings.emplace_back(read_sighting(row));
      root["handshakes"].require(seen.handshakes <= document.left_out);
      document.left_out -= seen.handshakes;
    }
    return document;
  } catch (const Member::Misfit& misfit) {
    return fail("{}, so it is not a /clients.json as twostep serves it", misfit.what());
  }
}

}  // namespace twostep::census
