#include "census/table.h"

#include <span>

#include <openssl/siphash.h>

namespace twostep::census {
namespace {

/// Appends a list's bytes behind its length, so that no two series of lists are spelt alike.
template <typename List>
void spell(std::string& spelling, const List& list) {
  const auto bytes = std::as_bytes(std::span(list));
  spelling += {static_cast<char>(bytes.size() >> 8), static_cast<char>(bytes.size())};
  spelling.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

/// A refusal that no configuration would have avoided.
std::optional<tls::Failure> fault_in(const tls::Selection& selection) {
  return selection.refusal && !is_mismatch(*selection.refusal) ? selection.refusal : std::nullopt;
}

}  // namespace

KindId Table::count(const std::shared_ptr<const Rulebook>& rulebook, const tls::Hearing& hearing,
                    WallTime now) {
  const auto& [offer, terms, selection] = hearing;
  if (offer.size() > kLargestOffer) {
    const std::scoped_lock lock(mutex_);
    ++handshakes_;
    return 0;
  }
  const auto leaning_entry = terms.ruling ? std::optional(terms.ruling->entry) : std::nullopt;
  const Digest host = rulebook->host_digest(terms.host_entry);
  const Digest leaning = rulebook->leaning_digest(leaning_entry);
  const std::optional<tls::Failure> fault = fault_in(selection);

  // A kind is nearly always known already, so it is identified without being made.
  spelling_.clear();
  spell(spelling_, rulebook->listener());
  for (const tls::Codes* codes :
       {&offer.versions, &offer.suites, &offer.groups, &offer.signature_algorithms, &offer.extensions}) {
    spell(spelling_, *codes);
  }
  spell(spelling_, offer.protocols);
  spell(spelling_, std::array{host, leaning});
  spell(spelling_, terms.keys);
  if (fault) spell(spelling_, name(*fault));
  const KindId id = SIPHASH_24(key_.data(), as_bytes(spelling_).data(), spelling_.size());

  const std::scoped_lock lock(mutex_);
  ++handshakes_;
  Row& row = roster_.count(id);
  if (!row.kind)
    row.kind = std::make_shared<Kind>(Kind{rulebook->listener(), offer, host, leaning, terms.keys, fault});
  if (selection.refusal) ++row.refusals;
  // Workers share the rulebook, and with it the cache line of its count.
  if (row.rulebook != rulebook) row.rulebook = rulebook;
  row.latest = {now, terms.host_entry, leaning_entry, selection, selection.refusal};
  return id;
}

void Table::count_certificate_refusal(KindId kind, tls::Failure failure) {
  update(kind, [&](Row& row) {
    // The row may be younger than the handshake.
    row.refusals = std::min(row.refusals + 1, row.handshakes);
    ++row.showings[failure == tls::Failure::kClientCertificateMissing ? Showing::kNone : Showing::kBad];
    if (!row.latest.failure) row.latest.failure = failure;
  });
}

void Table::count_showing(KindId kind, Showing showing) {
  update(kind, [&](Row& row) { ++row.showings[showing]; });
}

void Table::note_user_agent(KindId kind, std::string_view user_agent) {
  const std::string products = product_tokens(user_agent);
  update(kind, [&](Row& row) { row.user_agent.vote(products); });
}

void Table::count_bytes(KindId kind, uint64_t in, uint64_t out) {
  update(kind, [&](Row& row) {
    row.bytes_in += in;
    row.bytes_out += out;
  });
}

Tally Table::read() const {
  const std::scoped_lock lock(mutex_);
  return {handshakes_, roster_.rows()};
}

}  // namespace twostep::census
