#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/time.h"
#include "census/certificates.h"
#include "census/kind.h"
#include "census/rulebook.h"
#include "census/user_agent.h"

namespace twostep::census {

/// What is known of one kind.
struct Row {
  /// What became of its latest hello.
  struct Latest {
    WallTime time;
    std::optional<size_t> host_entry;
    std::optional<size_t> leaning_entry;
    tls::Selection selection;
    std::optional<tls::Failure> failure;  // The selection's, or one that came later.
  };

  /// Takes in another worker's row for the same kind.
  void add(const Row& other) {
    handshakes += other.handshakes;
    refusals += other.refusals;
    bytes_in += other.bytes_in;
    bytes_out += other.bytes_out;
    for (const Showing showing : kShowings) showings[showing] += other.showings[showing];
    user_agent.add(other.user_agent);
    if (other.latest.time <= latest.time) return;
    latest = other.latest;
    rulebook = other.rulebook;
  }

  KindId id = 0;
  std::shared_ptr<const Kind> kind;  // Shared, so that a reader soon has its copy.
  uint64_t handshakes = 0;
  uint64_t refusals = 0;
  uint64_t bytes_in = 0;
  uint64_t bytes_out = 0;
  Showings showings;
  Poll user_agent;
  Latest latest;
  std::shared_ptr<const Rulebook> rulebook;  // The one that `latest` refers to.
};

/// Some rows, and a count of all handshakes, be they of those kinds or not.
struct Tally {
  uint64_t handshakes = 0;
  std::vector<Row> rows;
};

}  // namespace twostep::census
