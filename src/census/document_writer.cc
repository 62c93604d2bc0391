#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "census/document.h"
#include "http/percent_encoding.h"
#include "tls/policy/wording.h"

namespace twostep::census {
namespace {

Json write_codes(const tls::Codes& codes) {
  Json list = Json::array();
  for (const uint16_t code : codes) list.push_back(fmt::format("{:04x}", code));
  return list;
}

Json write_offer(const tls::Offer& offer) {
  Json protocols = Json::array();
  for (const std::string_view protocol : offer.protocol_names()) {
    std::string encoded;
    http::percent_encode(encoded, protocol, [](uint8_t c) { return http::is_unreserved(c) || c == '/'; });
    protocols.push_back(std::move(encoded));
  }
  return {{"versions", write_codes(offer.versions)},
          {"suites", write_codes(offer.suites)},
          {"groups", write_codes(offer.groups)},
          {"signature_algorithms", write_codes(offer.signature_algorithms)},
          {"extensions", write_codes(offer.extensions)},
          {"protocols", std::move(protocols)}};
}

Json write_digest(Digest digest) { return digest == 0 ? Json() : Json(fmt::format("{:016x}", digest)); }

Json write_rules(const Kind& kind, const Edition& edition) {
  Json tiers = Json::array();
  for (const tls::KeyKinds tier : kind.keys) {
    Json& keys = tiers.emplace_back(Json::array());
    for (const tls::KeyKind key : tls::kKeyKinds) {
      if (tier.has(key)) keys.push_back(name(key));
    }
  }
  return {{"host_entry", write_digest(kind.host_entry)},
          {"leaning_entry", write_digest(kind.leaning_entry)},
          {"keys", std::move(tiers)},
          {"hosts", write_digest(edition.hosts)},
          {"leanings", write_digest(edition.leanings)},
          {"certificates", write_digest(edition.certificates)}};
}

Json write_showings(const Showings& showings) {
  Json counts;
  for (const Showing showing : kShowings) counts[std::string(name(showing))] = showings[showing];
  return counts;
}

/// What the kind would get now. That is what its latest hello got, unless there has been a reload since.
Json write_running(const Row& row, Prospect prospect, RunningListeners running) {
  for (const auto& forecaster : running) {
    if (!forecaster || forecaster->rulebook() == row.rulebook ||
        forecaster->rulebook()->listener() != row.kind->listener)
      continue;
    // In doubt it counts as served, so that no preview takes a lock-out for an old one.
    const auto likelihood = [&](const Prospect& each) {
      return std::pair(!each.selection.refusal, each.selection.choice == row.latest.selection.choice);
    };
    prospect = std::ranges::max(forecaster->prospects(*row.kind, row.rulebook->edition()), {}, likelihood);
  }
  const tls::Suite* suite = prospect.selection.choice.suite;
  return {{"suite", text_or_null(suite != nullptr ? suite->name : "")},
          {"client_auth", name(demand_of(*prospect.terms.policy))}};
}

// The words are made here, so that they cost a handshake nothing.
Json write_row(const Row& row, RunningListeners running) {
  const Kind& kind = *row.kind;
  const auto& [time, host_entry, leaning_entry, selection, failure] = row.latest;
  const tls::Terms terms = row.rulebook->terms_for(kind.offer, {host_entry, leaning_entry, kind.keys});
  const tls::Suite* suite = selection.choice.suite;
  const bool is_served = suite != nullptr;
  return {{"fingerprint", tls::Fingerprint::of(kind.offer).text()},
          {"listener", kind.listener},
          {"user_agent", text_or_null(row.user_agent.leader())},
          {"handshakes", row.handshakes},
          {"refusals", row.refusals},
          {"bytes_in", row.bytes_in},
          {"bytes_out", row.bytes_out},
          {"last_seen", WallClock::to_time_t(time)},
          {"tls_version", text_or_null(is_served ? name(suite->version()) : "")},
          {"suite", text_or_null(is_served ? suite->name : "")},
          {"cipher", text_or_null(is_served ? name(suite->bulk) : "")},
          {"leaning", name(selection.choice.leaning)},
          {"reason", text_or_null(is_served ? name(selection.choice.reason) : "")},
          {"failure", text_or_null(failure ? name(*failure) : "")},
          {"detail", failure ? std::string(describe(*failure)) : why(kind.offer, terms, selection)},
          {"remedy", text_or_null(failure ? remedy_for(kind.offer, terms, *failure) : "")},
          {"client_certificates", write_showings(row.showings)},
          {"running", write_running(row, {terms, selection}, running)},
          {"offer", write_offer(kind.offer)},
          {"rules", write_rules(kind, row.rulebook->edition())}};
}

}  // namespace

std::string write_document(const Tally& tally, RunningListeners running) {
  Json clients = Json::array();
  uint64_t left_out = tally.handshakes;
  for (const Row& row : tally.rows) {
    clients.push_back(write_row(row, running));
    left_out -= row.handshakes;
  }
  return json_text({{"version", kDocumentVersion},
                    {"handshakes", tally.handshakes},
                    {"left_out", left_out},
                    {"tls_listeners", running.size() - std::ranges::count(running, nullptr)},
                    {"clients", std::move(clients)}}) +
         '\n';
}

}  // namespace twostep::census
