#include "census/roster.h"

#include <algorithm>

namespace twostep::census {

Roster::Roster(size_t capacity) : half_(capacity / 2) {}

Row& Roster::count(KindId id) {
  constexpr unsigned kMostCredit = 3;
  const auto [found, is_new] = seats_.try_emplace(id);
  Seat& seat = found->second;
  ++seat.row.handshakes;
  if (is_new) {
    seat.row.id = id;
    place(seat);
  } else if (!seat.is_heavy) {
    seat.credit = std::min(seat.credit + 1, kMostCredit);
    if (seat.row.handshakes > least_heavy_) promote_if_heavier(seat);
  }
  return seat.row;
}

void Roster::place(Seat& seat) {
  seat.is_heavy = heavy_.size() < half_;
  if (seat.is_heavy) return heavy_.push_back(&seat);
  seat.place = newcomers_.size();
  if (newcomers_.size() < half_) return newcomers_.push_back(&seat);

  for (; newcomers_[hand_]->credit > 0; hand_ = (hand_ + 1) % half_) --newcomers_[hand_]->credit;
  const KindId evicted = newcomers_[hand_]->row.id;
  seats_.erase(evicted);
  seat.place = hand_;
  newcomers_[hand_] = &seat;
  hand_ = (hand_ + 1) % half_;
}

void Roster::promote_if_heavier(Seat& newcomer) {
  Seat*& lightest =
      *std::ranges::min_element(heavy_, {}, [](const Seat* seat) { return seat->row.handshakes; });
  least_heavy_ = lightest->row.handshakes;
  if (newcomer.row.handshakes <= least_heavy_) return;
  lightest->is_heavy = false;
  lightest->place = newcomer.place;
  newcomer.is_heavy = true;
  std::swap(lightest, newcomers_[newcomer.place]);
}

Row* Roster::find(KindId id) {
  const auto found = seats_.find(id);
  return found == seats_.end() ? nullptr : &found->second.row;
}

std::vector<Row> Roster::rows() const {
  std::vector<Row> rows;
  rows.reserve(seats_.size());
  for (const auto& [id, seat] : seats_) rows.push_back(seat.row);
  return rows;
}

}  // namespace twostep::census
