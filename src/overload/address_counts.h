#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

#include "base/address.h"

namespace twostep::overload {

/// How many of something each subscriber holds, across all workers. Thread-safe.
class AddressCounts {
  // A tree, since clients choose the keys.
  using Counts = std::map<IpAddress, size_t>;

 public:
  /// One of them, for as long as it lasts.
  class Unit {
   public:
    Unit(AddressCounts& owner, Counts::iterator entry) : owner_(owner), entry_(entry) {}
    ~Unit();
    Unit(const Unit&) = delete;
    Unit& operator=(const Unit&) = delete;

   private:
    AddressCounts& owner_;
    Counts::iterator entry_;
  };

  /// Null if the address's subscriber holds `limit` already, which is at least 1.
  std::unique_ptr<Unit> take_below(size_t limit, const IpAddress& address);

 private:
  std::mutex mutex_;
  Counts counts_;
};

}  // namespace twostep::overload
