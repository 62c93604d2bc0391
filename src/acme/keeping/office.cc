#include "acme/keeping/office.h"

#include <algorithm>

#include <fmt/chrono.h>

#include "tls/cert/ca_bundle.h"

namespace twostep::acme {
namespace {

constexpr size_t kMostLookups = 64;
constexpr std::chrono::minutes kRootsLifetime(1);

uint64_t digest_settings(const Inventory& inventory) {
  const config::Acme& settings = inventory.settings();
  const auto external = settings.external_account.value_or(config::Acme::ExternalAccount{});
  return short_digest(fmt::format("{}\n{}\n{}\n{}\n{}\n{}", settings.email, settings.profile,
                                  settings.ca_path, external.id, external.key, inventory.answers_http()));
}

}  // namespace

std::string format_time(Date time) { return fmt::format("{:%F %T} UTC", fmt::gmtime(unix_time(time))); }

Office::Office(net::Loop& loop, std::shared_ptr<Inventory> inventory)
    : loop_(loop),
      inventory_(std::move(inventory)),
      setup_{digest_settings(*inventory_), current_date()},
      client_(loop, kMostLookups) {}

upstream::HttpClient::Request Office::own_request(std::string url, tls::ClientOptions tls) {
  if (tls.ca == nullptr && is_https_url(url)) {
    // Reading them costs far more than a handshake, and any client can cause a question. If it fails, the
    // request reads them itself, and says why it cannot.
    if (system_roots_ == nullptr || Clock::now() >= next_roots_reading_) {
      system_roots_ = tls::CaBundle::load_system().value_or(nullptr);
      next_roots_reading_ = Clock::now() + kRootsLifetime;
    }
    tls.ca = system_roots_;
  }
  upstream::HttpClient::Request request{.url = std::move(url)};
  request.tls = std::move(tls);
  request.headers.add("User-Agent", "twostep/" TWOSTEP_VERSION);
  return request;
}

Result<Office::Findings> Office::inspect(const Subject& subject) const {
  // The record comes first, because an order writes it last.
  Result<Record> record = storage().read_record(subject);
  if (!record) return tl::unexpected(record.error());
  const Result<tls::CredentialPtr> credential = storage().read_certificate(subject, WallClock::now());
  if (!credential) return tl::unexpected(credential.error());
  const Result<Pace> pace = storage().read_pace();
  if (!pace) return tl::unexpected(pace.error());

  Standing standing(*credential ? std::optional(Leaf::of(**credential)) : std::nullopt, std::move(*record),
                    setup_);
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
