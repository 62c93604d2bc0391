#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include "base/background.h"
#include "base/result.h"
#include "net/loop.h"

namespace twostep::net {

/// Work whose outcome is awaited. Its callback runs from the loop, never from the call that began the work,
/// and not at all once the handle has been destroyed or assigned to. The callback may do either.
class [[nodiscard]] Pending {
 public:
  Pending() = default;
  Pending(Pending&&) noexcept = default;
  Pending& operator=(Pending&&) noexcept = default;

  /// The work is cancelled by releasing `work`, which has no other lasting owner.
  explicit Pending(std::shared_ptr<void> work) : work_(std::move(work)) {}

  void cancel() { work_.reset(); }

  /// Whether it was given work, and has not been cancelled since.
  explicit operator bool() const { return work_ != nullptr; }

 private:
  std::shared_ptr<void> work_;
};

/// The other end of a `Pending`. Any thread may copy it and call it, even after the loop has gone.
template <typename... Outcome>
class Completion {
 public:
  using Callback = std::function<void(Outcome...)>;

  /// Each call of the completion runs `callback` on `loop`, for as long as the handle is kept.
  static std::pair<Pending, Completion> make(Loop& loop, Callback callback) {
    auto shared = std::make_shared<Callback>(std::move(callback));
    return {Pending(shared), Completion(loop.mailbox(), shared)};
  }

  /// The same, with the handle kept in `handle`.
  static Completion make(Loop& loop, Pending& handle, Callback callback) {
    auto [pending, completion] = make(loop, std::move(callback));
    handle = std::move(pending);
    return completion;
  }

  bool cancelled() const { return callback_.expired(); }

  void operator()(Outcome... outcome) const {
    mailbox_->post([callback = callback_, ... outcome = std::move(outcome)]() mutable {
      if (const auto wanted = callback.lock()) (*wanted)(std::move(outcome)...);
    });
  }

 private:
  Completion(std::shared_ptr<Mailbox> mailbox, std::weak_ptr<Callback> callback)
      : mailbox_(std::move(mailbox)), callback_(std::move(callback)) {}

  std::shared_ptr<Mailbox> mailbox_;
  std::weak_ptr<Callback> callback_;
};

/// Runs `work`, which blocks and returns a `Result`, in the background, and passes that to `done`. Work that
/// has begun is not interrupted, so it must own what it uses.
template <typename Work, typename Done>
Pending offload(Loop& loop, Background& background, Work work, Done done) {
  auto [pending, completion] = Completion<std::invoke_result_t<Work>>::make(loop, std::move(done));
  const bool queued = background.submit([work = std::move(work), complete = completion] {
    if (!complete.cancelled()) complete(work());
  });
  if (!queued)
    completion(
        fail("too much work is waiting, or twostep cannot start a thread; raise the limit on processes or "
             "memory"));
  return std::move(pending);
}

}  // namespace twostep::net
