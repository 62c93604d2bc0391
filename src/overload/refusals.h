#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "metrics/registry.h"
#include "net/loop.h"

namespace twostep::overload {

/// Counts and logs what one worker refuses, or ends, because of a limit.
class Refusals {
 public:
  Refusals(net::Loop& loop, metrics::Registry& registry);

  /// `limit` is one of the labels in refusals.cc. Each gets a line in the log every few seconds at most.
  void note(std::string_view limit, const std::optional<IpAddress>& client);

 private:
  struct Tally {
    metrics::Value* count;
    int64_t logged = 0;  // The count as of the last line.
    Instant next_line;
  };

  net::Loop& loop_;
  std::vector<Tally> tallies_;
};

}  // namespace twostep::overload
