#include "net/timer.h"

#include <algorithm>

#include <event2/event.h>

namespace twostep::net {

Timer::Timer(Loop& loop, std::function<void()> on_expiry) : loop_(loop), on_expiry_(std::move(on_expiry)) {
  evtimer_assign(
      &event_, loop.base(), [](int, short, void* timer) { static_cast<Timer*>(timer)->on_alarm(); }, this);
}

Timer::~Timer() { event_del(&event_); }

void Timer::set_alarm() {
  alarm_ = deadline_;
  // At least a millisecond, since libevent's clock is coarser than ours and would otherwise spin.
  const int64_t micros =
      std::max<int64_t>(std::chrono::ceil<std::chrono::microseconds>(deadline_ - loop_.now()).count(), 1000);
  const timeval delay{.tv_sec = micros / 1'000'000, .tv_usec = micros % 1'000'000};
  event_add(&event_, &delay);
}

void Timer::on_alarm() {
  alarm_ = kNever;
  if (deadline_ == kNever) return;
  if (deadline_ > loop_.now()) return set_alarm();
  deadline_ = kNever;
  on_expiry_();
}

}  // namespace twostep::net
