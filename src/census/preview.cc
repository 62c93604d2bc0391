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

/// Why the prospects allow no verdict; empty if they do.
std::string doubt_about(const std::vector<Prospect>& prospects) {
  std::set<std::string> ends;
  for (const Prospect& prospect : prospects) {
    const tls::Suite* suite = prospect.selection.choice.suite;
    if (prospect.needs_unseen_certificate) {
      ends.insert("a demand for a client certificate, which it has never shown");
    } else {
      ends.emplace(suite != nullptr ? suite->openssl_name : "a refusal");
    }
  }
  if (ends.size() > 1) return fmt::format("its name or address decides between {}", fmt::join(ends, " and "));
  return prospects.front().needs_unseen_certificate ? "it would meet " + *ends.begin() : "";
}

Finding judge(const Sighting& seen, const std::vector<Prospect>& prospects) {
  const tls::Offer& offer = seen.kind.offer;
  Finding finding = {
      .listener = seen.kind.listener, .offer = offer, .was = seen.suite, .detail = doubt_about(prospects)};
  if (!finding.detail.empty()) return finding;
  const Prospect& prospect = prospects.front();
  finding.suite = prospect.selection.choice.suite;
  finding.verdict = verdict_on(finding.was, finding.suite);
  finding.failure = prospect.selection.refusal;
  finding.detail = why(offer, prospect.terms, prospect.selection);
  if (finding.failure) finding.remedy = remedy_for(offer, prospect.terms, *finding.failure);
  return finding;
}

}  // namespace

std::string_view name(Verdict verdict) {
  constexpr std::string_view kNames[kVerdicts.size()] = {"refused", "changed",   "admitted",
                                                         "unknown", "unchanged", "still_refused"};
  return kNames[static_cast<size_t>(verdict)];
}

void Preview::add(const Sighting& seen, const Forecaster& forecaster) {
  const Finding judged = judge(seen, forecaster.prospects(seen));
  const Likeness likeness = {judged.listener, judged.offer, judged.was, judged.suite, judged.detail};
  Finding& finding = findings_.try_emplace(likeness, judged).first->second;
  finding.handshakes += seen.handshakes;
  if (finding.user_agent.empty()) finding.user_agent = seen.user_agent;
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
