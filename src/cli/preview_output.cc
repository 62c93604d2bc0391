#include "cli/preview_output.h"

#include <algorithm>
#include <span>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "cli/print.h"
#include "tls/policy/fingerprint.h"

namespace twostep::cli {
namespace {

using census::Finding;
using census::Verdict;

std::string_view cipher_words(const tls::Suite& suite) {
  constexpr std::string_view kWords[tls::kBulkCount] = {"AES-128-GCM", "AES-256-GCM", "ChaCha20", "AES-CBC"};
  return kWords[static_cast<size_t>(suite.bulk)];
}

/// What follows "2.1% of handshakes".
std::string fate_of(const Finding& finding) {
  switch (finding.verdict) {
    case Verdict::kRefused: return "would be refused";
    case Verdict::kAdmitted: return "are refused now, and would be served";
    case Verdict::kUnknown: return "are unknown";
    case Verdict::kUnchanged: return "would keep their suite";
    case Verdict::kStillRefused: return "are refused now, and would be again";
    case Verdict::kChanged: break;
  }
  const tls::Suite& was = *finding.was;
  const tls::Suite& suite = *finding.suite;
  const bool keeps_cipher = was.bulk == suite.bulk;
  return fmt::format("would move from {} to {}", keeps_cipher ? was.openssl_name : cipher_words(was),
                     keeps_cipher ? suite.openssl_name : cipher_words(suite));
}

/// Kinds with one fate.
struct Paragraph {
  std::string fate;
  uint64_t handshakes = 0;
  std::vector<Finding> kinds;
};

std::vector<Paragraph> paragraphs_of(const census::Preview& preview) {
  std::vector<Paragraph> paragraphs;
  for (Finding& finding : preview.findings()) {
    const std::string fate = fate_of(finding);
    const auto found = std::ranges::find(paragraphs, fate, &Paragraph::fate);
    Paragraph& paragraph = found != paragraphs.end() ? *found : paragraphs.emplace_back(Paragraph{fate});
    paragraph.handshakes += finding.handshakes;
    paragraph.kinds.push_back(std::move(finding));
  }
  return paragraphs;
}

/// The heaviest kinds, each cause standing once under those that it applies to.
std::string list_kinds(const std::vector<Finding>& kinds, uint64_t whole) {
  constexpr size_t kMostListed = 10;
  std::vector<std::pair<std::string, std::string>> by_cause;
  for (const Finding& kind : std::span(kinds).first(std::min(kinds.size(), kMostListed))) {
    const std::string cause = fmt::format("    Because {}.\n", kind.detail) +
                              (kind.remedy.empty() ? "" : fmt::format("    Remedy: {}.\n", kind.remedy));
    const auto found =
        std::ranges::find_if(by_cause, [&](const auto& entry) { return entry.first == cause; });
    (found != by_cause.end() ? *found : by_cause.emplace_back(cause, "")).second += fmt::format(
        "  {:>6}  {}{}{}\n", percent(kind.handshakes, whole), tls::Fingerprint::of(kind.offer).text(),
        kind.user_agent.empty() ? "" : "  ", kind.user_agent);
  }
  std::string text;
  for (const auto& [cause, lines] : by_cause) text += lines + cause;
  if (kinds.size() > kMostListed)
    text += fmt::format("  And {}, which --json lists.\n", counted(kinds.size() - kMostListed, "more kind"));
  return text;
}

Json suite_or_null(const tls::Suite* suite) { return suite != nullptr ? Json(suite->name) : Json(); }

}  // namespace

std::string percent(uint64_t part, uint64_t whole) {
  if (part == 0 || part == whole) return part == 0 ? "0%" : "100%";
  const double share = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  if (share < 0.1 || share > 99.9) return share < 0.1 ? "<0.1%" : ">99.9%";
  return fmt::format("{:.1f}%", share);
}

std::string preview_as_text(const census::Preview& preview) {
  const uint64_t whole = preview.handshakes();
  if (whole == 0) return "No client has been seen yet, so there is nothing to preview.\n";
  std::string text = fmt::format("Of {}:\n", counted(whole, "handshake"));
  if (preview.handshakes(Verdict::kRefused) == 0) text += "\nNone is known to be newly refused.\n";
  for (const auto& [fate, handshakes, kinds] : paragraphs_of(preview)) {
    text += fmt::format("\n{} {} ({}).\n", percent(handshakes, whole), fate, counted(kinds.size(), "kind"));
    if (kinds.front().verdict < Verdict::kUnchanged) text += list_kinds(kinds, whole);
  }
  if (preview.left_out() > 0)
    text += fmt::format("\n{} are unknown, because the table left them out.\n",
                        percent(preview.left_out(), whole));
  return text;
}

std::string preview_as_json(const census::Preview& preview) {
  Json json = {{"handshakes", preview.handshakes()}};
  for (const Verdict verdict : census::kVerdicts)
    json[std::string(name(verdict))] = preview.handshakes(verdict);
  json["left_out"] = preview.left_out();
  Json& clients = json["clients"] = Json::array();
  for (const Finding& finding : preview.findings()) {
    clients.push_back({{"fingerprint", tls::Fingerprint::of(finding.offer).text()},
                       {"listener", finding.listener},
                       {"user_agent", text_or_null(finding.user_agent)},
                       {"handshakes", finding.handshakes},
                       {"verdict", name(finding.verdict)},
                       {"was", suite_or_null(finding.was)},
                       {"suite", suite_or_null(finding.suite)},
                       {"failure", text_or_null(finding.failure ? name(*finding.failure) : "")},
                       {"detail", finding.detail},
                       {"remedy", text_or_null(finding.remedy)}});
  }
  return json_text(json) + '\n';
}

}  // namespace twostep::cli
