#include "acme/keeping/office.h"

#include <algorithm>

#include <fmt/chrono.h>

namespace twostep::acme {
namespace {

constexpr size_t kMostLookups = 64;

/// Of those settings whose correction can mend a failure.
uint64_t digest_settings(const config::Acme& settings) {
  const auto external = settings.external_account.value_or(config::Acme::ExternalAccount{});
  return short_digest(fmt::format("{}\n{}\n{}\n{}\n{}", settings.email, settings.profile, settings.ca_path,
                                  external.id, external.key));
}

}  // namespace

std::string format_time(Date time) { return fmt::format("{:%F %T} UTC", fmt::gmtime(unix_time(time))); }

upstream::HttpClient::Request own_request(std::string url) {
  upstream::HttpClient::Request request{.url = std::move(url)};
  request.headers.add("User-Agent", "twostep/" TWOSTEP_VERSION);
  return request;
}

Office::Office(net::Loop& loop, std::shared_ptr<Inventory> inventory)
    : loop_(loop),
      inventory_(std::move(inventory)),
      settings_digest_(digest_settings(settings())),
      client_(loop, kMostLookups) {}

Result<Office::Findings> Office::inspect(const Subject& subject) const {
  // The record comes first, because an order writes it last.
  Result<Record> record = storage().read_record(subject);
  if (!record) return tl::unexpected(record.error());
  const Result<tls::CredentialPtr> credential = storage().read_certificate(subject, WallClock::now());
  if (!credential) return tl::unexpected(credential.error());
  const Result<Pace> pace = storage().read_pace();
  if (!pace) return tl::unexpected(pace.error());

  Standing standing(*credential ? std::optional(Leaf::of(**credential)) : std::nullopt, std::move(*record),
                    settings_digest_);
  const Plan plan = standing.plan(*pace, settings().orders,
                                  inventory_->lists(subject) ? advice_since_ : Date(), current_date());
  return Findings{*credential, std::move(standing), plan};
}

std::vector<ChallengeType> Office::challenges(std::optional<ChallengeType> preferred) const {
  if (!inventory_->answers_http()) return {ChallengeType::kTlsAlpn};
  std::vector all(std::begin(kChallengeTypes), std::end(kChallengeTypes));
  std::ranges::rotate(all, std::ranges::find(all, preferred.value_or(last_good_challenge_)));
  return all;
}

Result<> Office::count_first_orders(int orders) const {
  return storage().read_pace().and_then([&](Pace pace) {
    acme::count_first_orders(pace, settings().orders, orders, current_date());
    return storage().write_pace(pace);
  });
}

Result<> Office::keep_quiet(Date until) const {
  return storage().read_pace().and_then([&](Pace pace) {
    pace.quiet_until = std::max(pace.quiet_until, until);
    return storage().write_pace(pace);
  });
}

void Office::announce_issue(const Subject& subject, const tls::CredentialPtr& credential,
                            std::optional<ChallengeType> challenge) {
  if (credential == nullptr) return;  // Somebody removed it at once.
  if (challenge) last_good_challenge_ = *challenge;
  inventory_->serve(subject, credential);
  inventory_->board().count_order(inventory_->lists(subject), Board::Outcome::kIssued);
  log::info("certificate issued", {{"name", subject.label()}, {"certificate", credential->describe()}});
}

void Office::announce_failure(const Subject& subject, const Setback& setback) {
  inventory_->board().count_order(inventory_->lists(subject), Board::Outcome::kFailed);
  log_.write(Clock::now(), log::Level::kError, "cannot get a certificate",
             {{"name", subject.label()},
              {"error", setback.error},
              {"cause", setback.cause},
              {"retry", format_time(setback.retry)}});
}

}  // namespace twostep::acme
