#pragma once

#include <cstddef>
#include <unordered_map>
#include <vector>

#include "census/row.h"

namespace twostep::census {

/// A fixed number of rows, and the rule for which stay.
///
/// Half the seats go to the kinds with the most handshakes, and one is lost only to a kind that has made
/// more. The rest are for newcomers, which give way by the CLOCK algorithm. Unlike a sketch, this never
/// credits a kind with handshakes that it did not make.
class Roster {
 public:
  explicit Roster(size_t capacity);

  /// Counts a handshake. A kind that had no row gets one without a `kind`.
  Row& count(KindId id);

  /// Null if the kind has no row.
  Row* find(KindId id);

  std::vector<Row> rows() const;

 private:
  struct Seat {
    Row row;
    bool is_heavy = false;
    size_t place = 0;     // In `newcomers_`, unless it is heavy.
    unsigned credit = 0;  // How often the clock's hand will pass it over.
  };

  void place(Seat& seat);
  void promote_if_heavier(Seat& newcomer);

  size_t half_;
  std::unordered_map<KindId, Seat> seats_;
  std::vector<Seat*> heavy_;
  std::vector<Seat*> newcomers_;
  size_t hand_ = 0;
  uint64_t least_heavy_ =
      1;  // No heavy kind has fewer handshakes, which spares most searches for the lightest.
};

}  // namespace twostep::census
