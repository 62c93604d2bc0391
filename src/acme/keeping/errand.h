#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "acme/keeping/office.h"
#include "net/timer.h"

namespace twostep::acme {

/// Does what is due for one subject, with its lock held: it asks for advice, or orders a certificate. All
/// that it learns goes to the storage before the next request goes out, so it may be dropped at any moment.
class Errand final : public net::Retirable {
 public:
  enum class Leave : uint8_t { kToAsk, kToOrder };

  /// `done` is called once, from the loop. Only trouble with the storage is an error; any other is in the
  /// record.
  Errand(Office& office, Subject subject, Leave leave, std::function<void(Result<>)> done);

 private:
  /// Each of these goes on until it has to wait, and fails only for the storage. If it leaves nothing to wait
  /// for, the errand is over.
  Result<> begin();
  Result<> begin_order();
  Result<> follow(const Issuance::Step& step);
  Result<> save_progress();
  Result<> on_issued(const std::string& pem);
  Result<> on_failed(const Failure& failure);
  Result<> on_advice(const Result<Reply>& reply);

  using Handler = std::function<Result<>(const Result<Reply>&)>;
  void send(const Request& request, Duration delay, Handler handler);
  Result<> wait_for_lock();
  void after(Duration delay, std::function<Result<>()> action);
  void withdraw_proofs();
  void end_unless_waiting(const Result<>& outcome);

  Office& office_;
  const Storage& storage_;
  const Subject subject_;
  const Leave leave_;
  const std::function<void(Result<>)> done_;
  const Instant began_;

  Descriptor subject_lock_;
  Descriptor account_lock_;  // Kept until the account is registered, so that it is registered once.
  std::optional<Standing> standing_;

  std::optional<RenewalQuery> query_;
  std::optional<AccountKey> key_;
  std::optional<Issuance> issuance_;
  Account saved_account_;
  bool order_counted_ = false;  // Against the pace, though it is not placed yet.
  std::vector<Proof> proofs_;

  std::function<Result<>()> delayed_;
  net::Timer timer_;
  net::Pending exchange_;
};

}  // namespace twostep::acme
