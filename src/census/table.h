#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "census/roster.h"
#include "tls/policy/selection.h"

namespace twostep::census {

inline constexpr size_t kMostKinds = 1024;

/// A real client's lists take a third of this at most.
inline constexpr size_t kLargestOffer = 1024;

/// It keeps clients from choosing their `KindId`.
using HashKey = std::array<uint64_t, 2>;

/// One worker's part of a census. That worker writes, and any thread may read.
class Table {
 public:
  explicit Table(const HashKey& key) : key_(key) {}

  /// Counts a hello that was heard under `rulebook`, and returns its kind.
  KindId count(const std::shared_ptr<const Rulebook>& rulebook, const tls::Hearing& hearing, WallTime now);

  // These do nothing for a kind that has no row.
  void count_certificate_refusal(KindId kind, tls::Failure failure);
  void count_showing(KindId kind, Showing showing);
  void note_user_agent(KindId kind, std::string_view user_agent);
  void count_bytes(KindId kind, uint64_t in, uint64_t out);

  Tally read() const;

 private:
  template <typename Change>
  void update(KindId kind, Change change) {
    const std::scoped_lock lock(mutex_);
    if (Row* row = roster_.find(kind)) change(*row);
  }

  HashKey key_;
  std::string spelling_;  // Of the latest kind, kept for its capacity.

  mutable std::mutex mutex_;
  uint64_t handshakes_ = 0;
  Roster roster_{kMostKinds};
};

}  // namespace twostep::census
