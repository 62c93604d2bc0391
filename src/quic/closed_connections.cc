#include "quic/closed_connections.h"

namespace twostep::quic {

void ClosedConnections::add(std::vector<ConnectionId> ids, const Endpoint& client, Bytes farewell,
                            Instant now) {
  forget_expired(now);
  if (entries_.size() == kMostKept) forget_oldest();
  Entry& entry =
      entries_.emplace_back(Entry{std::move(ids), client, {farewell.begin(), farewell.end()}, now});
  for (const ConnectionId& id : entry.ids) by_id_[id] = &entry;
}

std::optional<Bytes> ClosedConnections::answer(const ConnectionId& id, const Endpoint& sender, Instant now) {
  forget_expired(now);
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return std::nullopt;
  Entry& entry = *found->second;
  if (sender != entry.client || entry.repeats == kMostRepeats) return Bytes();
  ++entry.repeats;
  return entry.farewell;
}

void ClosedConnections::forget_oldest() {
  for (const ConnectionId& id : entries_.front().ids) by_id_.erase(id);
  entries_.pop_front();
}

void ClosedConnections::forget_expired(Instant now) {
  while (!entries_.empty() && now - entries_.front().closed >= kKeptFor) forget_oldest();
}

}  // namespace twostep::quic
