#pragma once

#include <event2/event.h>
#include <event2/event_struct.h>

#include "net/loop.h"

namespace twostep::net {

/// Calls a member function whenever a descriptor is ready or a signal has arrived, while enabled.
/// It must be disabled or destroyed before its descriptor closes.
class Watcher {
 public:
  Watcher() = default;
  ~Watcher() { enable(false); }
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  /// `what` is EV_READ or EV_WRITE with a descriptor, or EV_SIGNAL with a signal number. Starts disabled.
  template <auto kMethod, typename Owner>
  void assign(Loop& loop, int source, short what, Owner* owner) {
    enable(false);
    event_assign(
        &event_, loop.base(), source, static_cast<short>(what | EV_PERSIST),
        [](int, short, void* target) { (static_cast<Owner*>(target)->*kMethod)(); }, owner);
  }

  void enable(bool wanted = true) {
    if (wanted == enabled_) return;
    enabled_ = wanted;
    wanted ? event_add(&event_, nullptr) : event_del(&event_);
  }

  bool enabled() const { return enabled_; }

 private:
  event event_{};
  bool enabled_ = false;
};

}  // namespace twostep::net
