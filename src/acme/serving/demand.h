#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "acme/serving/board.h"
#include "base/host_map.h"
#include "base/lru_cache.h"
#include "base/token_bucket.h"
#include "tls/cert/directory.h"

namespace twostep::acme {

/// Where handshakes ask for certificates on demand. Clients choose the names, so everything here has a bound.
/// Thread-safe.
class Demand {
 public:
  static constexpr size_t kMostReviews = 1024;
  static constexpr size_t kMostWaiters = 4096;
  static constexpr int kStrangersAtOnce = 200;
  static constexpr int kStrangersPerSecond = 100;

  /// Has a name looked into, and `settle` called for it later. It must not block.
  using Review = std::function<void(const std::string& name)>;

  /// `stored` reads the certificates that have been issued. `board` must outlive it.
  Demand(std::shared_ptr<tls::CertificateDirectory> stored, Board& board);

  /// While it is closed, as it is at first, it serves what is stored and no handshake waits for more.
  void open(Review review);
  void close();

  /// As `CertificateDirectory::find`. A certificate that is due for renewal is served meanwhile.
  tls::Lookup find(std::string_view name, WallTime now, const std::function<void()>& wake);

  /// Ends a review, and says when the next is worth it.
  void settle(const std::string& name, Date until, Date now);

  const std::shared_ptr<tls::CertificateDirectory>& stored() const { return stored_; }

 private:
  using Waiters = std::vector<std::function<void()>>;

  /// Null if the name is not under review and none may begin. Needs the lock.
  Waiters* join_review(std::string_view name, bool has_certificate);

  const std::shared_ptr<tls::CertificateDirectory> stored_;
  Board& board_;

  std::mutex mutex_;
  Review review_;
  StringMap<Waiters> reviews_;
  size_t waiter_count_ = 0;
  TokenBucket stranger_reviews_{kStrangersAtOnce, kStrangersPerSecond};

  // Until when each name needs no review. Strangers have no certificate, and are kept apart so that made-up
  // names cannot push out real ones.
  LruCache<Date> sites_;
  LruCache<Date> strangers_;
};

}  // namespace twostep::acme
