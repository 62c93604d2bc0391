#include "census/preview.h"

#include <algorithm>

#include <fmt/format.h>

#include "tls/policy/wording.h"

namespace twostep::census {
namespace {

Verdict verdict_on(const tls::Suite* was, const tls::Suite* suite) {
  if (was == nullptr) return suite == nullptr ? Verdict::kStillRefused : Verdict::kAdmitted;
  if (suite == nullptr) return Verdict::kRefused;
  return suite == was ? Verdict::kUnchanged : Verdict::kChanged;
}

/// Those handshakes of a kind that had one thing to show when they were asked for a certificate.
struct Portion {
  std::optional<Showing> showing;  // Absent if they were not asked, or left before they answered.
  uint64_t handshakes = 0;

  std::optional<tls::Failure> refusal_under(Demand demand) const {
    if (showing == Showing::kBad && demand != Demand::kOff) return tls::Failure::kClientCertificateInvalid;
    if (showing == Showing::kNone && demand == Demand::kRequired)
      return tls::Failure::kClientCertificateMissing;
    return std::nullopt;
  }
};

std::vector<Portion> portions_of(const Sighting& seen) {
  std::vector<Portion> portions = {{std::nullopt, seen.handshakes}};
  for (const Showing showing : kShowings) {
    portions.push_back({showing, seen.showings[showing]});
    portions.front().handshakes -= seen.showings[showing];
  }
  std::erase_if(portions, [](const Portion& portion) { return portion.handshakes == 0; });
  return portions;
}

/// Why the prospects allow no verdict; empty if they do.
std::string doubt_about(const std::vector<Prospect>& prospects, bool may_lack_certificate) {
  constexpr std::string_view kDemand = "a demand for a client certificate, which it may lack";
  std::set<std::string_view> ends;
  for (const auto& [terms, selection] : prospects) {
    const bool is_in_doubt = may_lack_certificate && demand_of(*terms.policy) == Demand::kRequired;
    ends.insert(selection.refusal ? "a refusal"
                : is_in_doubt     ? kDemand
                                  : selection.choice.suite->openssl_name);
  }
  if (ends.size() > 1) return fmt::format("its name or address decides between {}", fmt::join(ends, " and "));
  return ends.contains(kDemand) ? fmt::format("it would meet {}", kDemand) : "";
}

Finding judge(const Sighting& seen, const Portion& portion, std::vector<Prospect> prospects) {
  for (auto& [terms, selection] : prospects) {
    const auto refusal = portion.refusal_under(demand_of(*terms.policy));
    if (refusal && !selection.refusal) selection = selection.refused(*refusal);
  }
  const tls::Offer& offer = seen.kind.offer;
  Finding finding = {.listener = seen.kind.listener,
                     .offer = offer,
                     .was = portion.refusal_under(seen.demand) ? nullptr : seen.suite,
                     .detail = doubt_about(prospects, !portion.showing && seen.demand != Demand::kRequired)};
  if (!finding.detail.empty()) return finding;
  const auto& [terms, selection] = prospects.front();
  finding.suite = selection.choice.suite;
  finding.verdict = verdict_on(finding.was, finding.suite);
  finding.failure = selection.refusal;
  finding.detail = why(offer, terms, selection);
  if (finding.failure) finding.remedy = remedy_for(offer, terms, *finding.failure);
  return finding;
}

}  // namespace

std::string_view name(Verdict verdict) {
  constexpr std::string_view kNames[kVerdicts.size()] = {"refused", "changed",   "admitted",
                                                         "unknown", "unchanged", "still_refused"};
  return kNames[static_cast<size_t>(verdict)];
}

void Preview::add(const Sighting& seen, const Forecaster& forecaster) {
  const std::vector<Prospect> prospects = forecaster.prospects(seen.kind, seen.edition);
  for (const Portion& portion : portions_of(seen)) {
    const Finding judged = judge(seen, portion, prospects);
    const Likeness likeness = {judged.listener, judged.offer, judged.was, judged.suite, judged.detail};
    Finding& finding = findings_.try_emplace(likeness, judged).first->second;
    finding.handshakes += portion.handshakes;
    if (finding.user_agent.empty()) finding.user_agent = seen.user_agent;
  }
}

std::vector<Finding> Preview::findings() const {
  std::vector<Finding> findings;
  findings.reserve(findings_.size());
  for (const auto& [likeness, finding] : findings_) findings.push_back(finding);
  std::ranges::sort(findings, [](const Finding& a, const Finding& b) {
    return std::tie(a.verdict, b.handshakes, a.offer) < std::tie(b.verdict, a.handshakes, b.offer);
  });
  return findings;
}

uint64_t Preview::handshakes() const {
  uint64_t all = 0;
  for (const Verdict verdict : kVerdicts) all += handshakes(verdict);
  return all;
}

uint64_t Preview::handshakes(Verdict verdict) const {
  uint64_t count = verdict == Verdict::kUnknown ? left_out_ : 0;
  for (const auto& [likeness, finding] : findings_)
    count += finding.verdict == verdict ? finding.handshakes : 0;
  return count;
}

}  // namespace twostep::census
