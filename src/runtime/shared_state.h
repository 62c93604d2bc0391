#pragma once

#include <map>
#include <memory>
#include <string>
#include <typeindex>
#include <utility>

#include "base/result.h"

namespace twostep::runtime {

/// Whatever outlives a reload, by type and name.
///
/// Each configuration has its own, which starts as the `successor` of the running one's. Claiming an object
/// changes nothing in that one, so a reload that is then refused disturbs nothing. An object that the new
/// configuration does not claim goes with the old.
class SharedState {
 public:
  SharedState successor() const {
    SharedState next;
    next.unclaimed_ = claimed_;
    return next;
  }

  /// The object of that name, as made by `make` from the running configuration's, or from null if that had
  /// none. `make` may return its argument, but must not change it. It is called once for each name.
  template <typename T, typename Make>
  Result<std::shared_ptr<T>> renew(std::string name, Make make) {
    Key key(typeid(T), std::move(name));
    if (const auto found = claimed_.find(key); found != claimed_.end())
      return std::static_pointer_cast<T>(found->second);
    Result<std::shared_ptr<T>> made = make(std::static_pointer_cast<T>(unclaimed_[key]));
    if (made) claimed_.emplace(std::move(key), *made);
    return made;
  }

  /// The running configuration's object of that name, or else a new one from `make`.
  template <typename T, typename Make>
  Result<std::shared_ptr<T>> keep(std::string name, Make make) {
    return renew<T>(std::move(name), [&](std::shared_ptr<T> earlier) -> Result<std::shared_ptr<T>> {
      if (earlier) return earlier;
      return make();
    });
  }

  /// Call it once all has been claimed.
  void drop_unclaimed() { unclaimed_.clear(); }

 private:
  using Key = std::pair<std::type_index, std::string>;

  std::map<Key, std::shared_ptr<void>> claimed_;
  std::map<Key, std::shared_ptr<void>> unclaimed_;
};

}  // namespace twostep::runtime
