#include "cli/explain_kinds.h"

#include "base/text.h"
#include "cli/clients_source.h"
#include "cli/explanation_rows.h"
#include "cli/listener_choice.h"
#include "cli/print.h"
#include "tls/policy/wording.h"

namespace twostep::cli {
namespace {

Result<std::string> metrics_url(const config::Config& config) {
  const Endpoint* endpoint =
      config.metrics_address ? std::get_if<Endpoint>(&config.metrics_address->address) : nullptr;
  if (endpoint == nullptr || endpoint->port == 0)
    return fail(
        "the configuration has no metrics address with a port; name a table of clients with --clients");
  return "http://" + endpoint->to_string();  // A connection to the unspecified address reaches this machine.
}

std::vector<Row> rows_of_kind(const census::Sighting& seen, const census::Prospect& prospect,
                              bool is_certain) {
  const tls::Offer& offer = seen.kind.offer;
  const auto& [terms, selection] = prospect;
  const bool needs_certificate =
      !selection.refusal && census::demand_of(*terms.policy) == census::Demand::kRequired;
  const tls::Explanation explanation = {
      .version = selection.version,
      .offer = offer,
      .session = {.fingerprint = tls::Fingerprint::of(offer), .choice = selection.choice},
      .ruling = terms.ruling,
      .failure = selection.refusal,
      .detail = why(offer, terms, selection),
      .remedy = selection.refusal ? remedy_for(offer, terms, *selection.refusal) : ""};
  std::vector<Row> rows = {
      {"user_agent", "User-Agent", seen.user_agent},
      {"seen", "Seen",
       fmt::format("{} on {}", counted(seen.handshakes, "handshake"), quote(seen.kind.listener))},
      {"got", "Last got", seen.got}};
  std::ranges::move(rows_of(explanation, *terms.policy), std::back_inserter(rows));
  rows.push_back({"doubt", "Depends on",
                  !is_certain         ? "its name or address, which the table lacks; this is one of the ways"
                  : needs_certificate ? "a client certificate, which the policy requires"
                                      : ""});
  return rows;
}

}  // namespace

Result<> explain_kinds(const config::Config& config, const tls::Fingerprint& fingerprint,
                       const ExplainOptions& options) {
  const Result<std::string> source = options.clients.empty() ? metrics_url(config) : options.clients;
  const Result<census::Document> document = source.and_then(read_clients);
  if (!document) return tl::unexpected(document.error());

  Forecasters forecasters(config);
  size_t printed = 0;
  for (const census::Sighting& seen : document->sightings) {
    if (tls::Fingerprint::of(seen.kind.offer) != fingerprint) continue;
    const auto forecaster = options.listener.empty() ? forecasters.of(seen.kind, *document, {})
                                                     : forecasters.named(options.listener);
    if (!forecaster) return tl::unexpected(forecaster.error());
    const std::vector<census::Prospect> prospects = (*forecaster)->prospects(seen.kind, seen.edition);
    for (const census::Prospect& prospect : prospects) {
      if (printed++ > 0 && !options.json) fmt::print("\n");
      print_rows(rows_of_kind(seen, prospect, prospects.size() == 1), options.json);
    }
  }
  if (printed > 0) return {};
  return fail(
      "the table of clients has no {}; it begins empty at a restart, and rare kinds give way to new ones",
      fingerprint.text());
}

}  // namespace twostep::cli
