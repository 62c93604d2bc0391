#include "tls/policy/wording.h"

#include <algorithm>

#include <fmt/format.h>
#include <openssl/ssl.h>

namespace twostep::tls {
namespace {

std::string_view family_words(Family family) {
  return family == Family::kAes ? "AES-GCM" : "ChaCha20-Poly1305";
}

/// The position of the group that holds the suite; past the last if none does.
size_t rank_in(const CipherList& list, uint16_t id) {
  const auto holds = [&](const SuiteGroup& group) { return std::ranges::count(group, id, &Suite::id) > 0; };
  return static_cast<size_t>(std::ranges::find_if(list.groups, holds) - list.groups.begin());
}

/// What became of the AEAD that the client lists first; empty if it is in the group that won.
std::string fate_of_favourite(const Offer& offer, const Terms& terms, const Suite& chosen) {
  const std::optional<uint16_t> favourite = favourite_of(offer.suites, chosen.version());
  if (!favourite) return {};
  const CipherList& list = terms.policy->ciphers_for(chosen.version());
  const size_t rank = rank_in(list, *favourite);
  const size_t winning_rank = rank_in(list, chosen.id);
  if (rank == winning_rank) return {};
  const std::string words = fmt::format("the client's favourite, {}", suite_name(*favourite));
  if (find_suite(*favourite) == nullptr) return "twostep lacks " + words;
  if (rank == list.groups.size()) return "the policy leaves out " + words;
  if (rank > winning_rank) return fmt::format("the policy ranks {}, lower", words);
  return words + ", has no certificate or key exchange that the client can use";
}

std::string why_chosen(const Offer& offer, const Terms& terms, const Choice& choice) {
  constexpr std::string_view kBestGroup = "the best group that the client can use";
  const std::string_view family = family_words(choice.leaning);
  const std::string leaning = terms.ruling
                                  ? fmt::format("entry {} of tls.leanings gives the client a leaning to {}",
                                                terms.ruling->entry + 1, family)
                                  : fmt::format("the client lists {} first", family);
  switch (choice.reason) {
    case Reason::kClientPrefersAes:
    case Reason::kClientPrefersChaCha:
    case Reason::kOperatorRule: return fmt::format("{}, and {} has both families", leaning, kBestGroup);
    case Reason::kServerLacksAes: return "this server's CPU has no AES instructions";
    case Reason::kClientLacksChaCha:
      return leaning + (std::ranges::any_of(offer.suites, is_draft_chacha)
                            ? ", but it knows only the obsolete draft"
                            : ", but it does not offer that");
    case Reason::kServerOrder:
    case Reason::kNoSharedCipher: break;
  }
  const std::string no_choice = fmt::format("{} left no choice of family", kBestGroup);
  const bool is_overruled = choice.leaning != Family::kNone && choice.leaning != choice.suite->family();
  return is_overruled ? fmt::format("{}, but {}", leaning, no_choice) : no_choice;
}

/// Every suite, in twostep's own order of merit.
const Policy& most_lenient_policy() {
  static const Policy kPolicy = [] {
    Policy policy = {.ciphers = {}, .ciphers_tls13 = {}};
    for (const Suite& suite : all_suites())
      (suite.version() == Version::kTls13 ? policy.ciphers_tls13 : policy.ciphers).groups.push_back({&suite});
    return policy;
  }();
  return kPolicy;
}

/// One way to let more clients in. A set of them is the bits of a number, and those that cost least come
/// first.
enum Concession : uint8_t {
  kOlderVersion,
  kEcdsaKey,
  kRsaKey,
  kMoreKeyExchanges,
  kMoreSuites,
  kConcessionCount
};

/// A configuration with some concessions.
class Trial {
 public:
  Trial(const Offer& offer, const Terms& terms, unsigned concessions)
      : offer_(offer), terms_(terms), policy_(*terms.policy), concessions_(concessions) {
    terms_.policy = &policy_;
    if (makes(kMoreSuites)) policy_ = most_lenient_policy();
    policy_.min_version = makes(kOlderVersion) ? Version::kTls12 : terms.policy->min_version;
    if (makes(kEcdsaKey)) terms_.keys.front() = terms_.keys.front().with(KeyKind::kP256);
    if (makes(kRsaKey)) terms_.keys.front() = terms_.keys.front().with(KeyKind::kRsa);
    if (makes(kMoreKeyExchanges)) {
      exchanges_ = available_key_exchanges();
      terms_.key_exchanges = exchanges_;
    }
  }
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  /// The concessions as steps to take, or nothing if the client would still be refused.
  std::optional<std::string> steps() {
    const Suite* suite = foresee(offer_, terms_).choice.suite;
    if (suite == nullptr) return std::nullopt;
    std::vector<std::string> steps;
    if (makes(kOlderVersion)) steps.emplace_back("set min_version to 1.2");
    if (makes(kEcdsaKey)) steps.emplace_back("add an ECDSA P-256 certificate");
    if (makes(kRsaKey)) steps.emplace_back("add an RSA certificate");
    if (makes(kMoreKeyExchanges))
      steps.push_back(fmt::format("add {} to key_exchanges", name(usable_exchange())));
    if (makes(kMoreSuites)) {
      const bool is_weak = suite->bulk == Bulk::kAesCbc || suite->exchange == Exchange::kStaticRsa;
      steps.push_back(fmt::format("add {}{} to {}", is_weak ? "the weaker " : "", suite->openssl_name,
                                  suite->version() == Version::kTls13 ? "ciphers_tls13" : "ciphers"));
    }
    return fmt::format("{}", fmt::join(steps, " and "));
  }

 private:
  bool makes(Concession concession) const { return (concessions_ >> concession & 1) != 0; }

  KeyExchange usable_exchange() {
    return *std::ranges::find_if(exchanges_, [&](const KeyExchange& exchange) {
      terms_.key_exchanges = {&exchange, 1};
      return !foresee(offer_, terms_).refusal;
    });
  }

  const Offer& offer_;
  Terms terms_;
  Policy policy_;
  std::vector<KeyExchange> exchanges_;
  unsigned concessions_;
};

void keep_first_of_each(Codes& codes, bool (*is_known)(uint16_t)) {
  Codes known;
  for (const uint16_t code : codes) {
    if (is_known(code) && !lists(known, code)) known.push_back(code);
  }
  codes = std::move(known);
}

/// The cheapest set of concessions that serves the client. A set comes after its subsets, so none is
/// needless.
std::optional<std::string> steps_to_admit(Offer offer, const Terms& terms) {
  // Codes that twostep lacks, and repeats, change nothing but the time that this takes.
  keep_first_of_each(offer.suites,
                     [](uint16_t id) { return find_suite(id) != nullptr || id == kFallbackSignal; });
  keep_first_of_each(offer.groups, [](uint16_t group) { return SSL_get_curve_name(group) != nullptr; });
  keep_first_of_each(offer.signature_algorithms,
                     [](uint16_t code) { return SSL_get_signature_algorithm_name(code, 0) != nullptr; });

  constexpr unsigned kEvery = (1U << kConcessionCount) - 1;
  if (!Trial(offer, terms, kEvery).steps()) return std::nullopt;
  for (unsigned concessions = 1;; ++concessions) {
    if (auto steps = Trial(offer, terms, concessions).steps()) return steps;
  }
}

}  // namespace

std::string why(const Offer& offer, const Terms& terms, const Selection& selection) {
  if (selection.refusal) return std::string(describe(*selection.refusal));
  const std::string reason = why_chosen(offer, terms, selection.choice);
  const std::string fate = terms.ruling ? "" : fate_of_favourite(offer, terms, *selection.choice.suite);
  return fate.empty() ? reason : fmt::format("{}; {}", reason, fate);
}

std::string remedy_for(const Offer& offer, const Terms& terms, Failure failure) {
  if (!is_mismatch(failure) || failure == Failure::kNoSharedProtocol || terms.keys.empty())
    return std::string(remedy_for(failure));
  if (const auto steps = steps_to_admit(offer, terms)) return "update the client, or " + *steps;
  return "update the client";
}

}  // namespace twostep::tls
