#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "census/table.h"

namespace twostep::census {

/// The kinds of client that all the workers have seen. Thread-safe.
class Census {
 public:
  Census();

  std::shared_ptr<Table> table_of(size_t worker);

  /// The kinds with the most handshakes, heaviest first.
  Tally heaviest(size_t most = kMostKinds) const;

 private:
  HashKey key_{};
  mutable std::mutex mutex_;
  std::map<size_t, std::shared_ptr<Table>> tables_;
};

/// Where one listener of one worker counts its clients. Both are null if there is no census.
struct Recorder {
  std::shared_ptr<Table> table;
  std::shared_ptr<const Rulebook> rulebook;
};

}  // namespace twostep::census
