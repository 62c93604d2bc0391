#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "acme/keeping/schedule.h"
#include "acme/serving/inventory.h"
#include "base/log.h"
#include "upstream/http_client.h"

namespace twostep::acme {

inline Date current_date() { return tls::to_date(WallClock::now()); }

/// Such as "2030-01-31 12:00:05 UTC".
std::string format_time(Date time);

/// What the errands of one `acme` section share: its storage, its account's pace, and the way to its
/// authority.
class Office {
 public:
  struct Findings {
    tls::CredentialPtr credential;  // Null if none is stored.
    Standing standing;
    Plan plan;
  };

  Office(net::Loop& loop, std::shared_ptr<Inventory> inventory);

  /// A request that says who is asking (RFC 8555 §6.1). Without a `ca` in `tls`, it trusts the system's.
  upstream::HttpClient::Request own_request(std::string url, tls::ClientOptions tls);

  /// Reads what is stored about `subject`.
  Result<Findings> inspect(const Subject& subject) const;

  /// Has the listed names' advice asked for again, unless it is newer than this call.
  void outdate_advice() { advice_since_ = current_date() + std::chrono::seconds(1); }

  /// Those that can be answered, with `preferred`, or else the last one that worked, first.
  std::vector<ChallengeType> challenges(std::optional<ChallengeType> preferred) const;

  Result<> count_first_orders(int orders) const;
  Result<> keep_quiet(Date until) const;

  /// These log and count.
  void announce_issue(const Subject& subject, const tls::CredentialPtr& credential,
                      std::optional<ChallengeType> challenge);
  void announce_failure(const Subject& subject, const Setback& setback);

  net::Loop& loop() const { return loop_; }
  upstream::HttpClient& client() { return client_; }
  Inventory& inventory() const { return *inventory_; }
  const config::Acme& settings() const { return inventory_->settings(); }
  const Storage& storage() const { return inventory_->storage(); }

 private:
  net::Loop& loop_;
  const std::shared_ptr<Inventory> inventory_;
  const Setup setup_;
  upstream::HttpClient client_;
  Date advice_since_;
  std::shared_ptr<const tls::CaBundle> system_roots_;
  Instant next_roots_reading_;
  ChallengeType last_good_challenge_ = ChallengeType::kTlsAlpn;
  log::Throttle log_;
};

}  // namespace twostep::acme
