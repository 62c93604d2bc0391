#include "tls/ticket/keys.h"

#include <algorithm>

#include <openssl/aead.h>
#include <openssl/bytestring.h>
#include <openssl/digest.h>
#include <openssl/err.h>
#include <openssl/hkdf.h>
#include <openssl/rand.h>

#include "base/log.h"

// A ticket is   period (8 bytes, big-endian) | nonce (24) | session, sealed with XChaCha20-Poly1305.
//
// The period counts rotations since 1970, so a fleet agrees on it without talking. Nonces this long can be
// drawn at random however many tickets the fleet issues. Other versions of twostep must open these tickets.
namespace twostep::tls {
namespace {

constexpr size_t kPeriodSize = 8;
constexpr size_t kNonceSize = 24;
constexpr size_t kHeaderSize = kPeriodSize + kNonceSize;

/// The cipher for one period's tickets. Deriving it costs one HMAC, so nothing is cached.
bssl::UniquePtr<EVP_AEAD_CTX> cipher_for(const TicketSecret& secret, std::chrono::seconds rotate,
                                         uint64_t period) {
  const std::string info = fmt::format("twostep ticket key 1 {} {}", rotate.count(), period);
  TicketSecret key;
  if (!HKDF_expand(key.bytes.data(), key.bytes.size(), EVP_sha256(), secret.bytes.data(), secret.bytes.size(),
                   as_bytes(info).data(), info.size())) {
    return nullptr;
  }
  return bssl::UniquePtr<EVP_AEAD_CTX>(EVP_AEAD_CTX_new(EVP_aead_xchacha20_poly1305(), key.bytes.data(),
                                                        key.bytes.size(), EVP_AEAD_DEFAULT_TAG_LENGTH));
}

}  // namespace

Result<std::shared_ptr<TicketKeys>> TicketKeys::create(const TicketOptions& options) {
  if (options.secret_file.empty()) return std::make_shared<TicketKeys>(options, std::nullopt);
  const FileStamp stamp = FileStamp::of(options.secret_file);
  return TicketSecrets::load(options.secret_file).map([&](const TicketSecrets& secrets) {
    auto keys = std::make_shared<TicketKeys>(options, secrets);
    keys->stamp_ = stamp;
    return keys;
  });
}

TicketKeys::TicketKeys(TicketOptions options, std::optional<TicketSecrets> secrets)
    : options_(std::move(options)), fleet_(std::move(secrets)) {}

std::chrono::seconds TicketKeys::lifetime() const {
  return std::min<std::chrono::seconds>(2 * options_.rotate, std::chrono::weeks(1));
}

uint64_t TicketKeys::period_at(WallTime time) const {
  const auto since_1970 = std::chrono::floor<std::chrono::seconds>(time.time_since_epoch());
  return std::max<int64_t>(since_1970 / options_.rotate, 0);
}

uint64_t TicketKeys::oldest_period(WallTime now) const { return period_at(now - lifetime()); }

TicketSecret TicketKeys::sealing_secret(uint64_t period) {
  const std::scoped_lock lock(mutex_);
  if (fleet_) return fleet_->current;
  if (!random_.contains(period)) random_[period] = TicketSecret::random();
  return random_[period];
}

std::vector<TicketSecret> TicketKeys::opening_secrets(uint64_t period) const {
  std::vector<TicketSecret> secrets;
  const std::scoped_lock lock(mutex_);
  if (fleet_) {
    secrets.push_back(fleet_->current);
    if (fleet_->next) secrets.push_back(*fleet_->next);
    if (fleet_->previous) secrets.push_back(*fleet_->previous);
  } else if (const auto found = random_.find(period); found != random_.end()) {
    secrets.push_back(found->second);
  }
  return secrets;
}

std::optional<std::vector<uint8_t>> TicketKeys::seal(Bytes session, WallTime now) {
  const uint64_t period = period_at(now);
  std::vector<uint8_t> ticket(session.size() + kOverhead);
  for (size_t i = 0; i < kPeriodSize; ++i)
    ticket[i] = static_cast<uint8_t>(period >> (8 * (kPeriodSize - 1 - i)));
  uint8_t* nonce = &ticket[kPeriodSize];
  RAND_bytes(nonce, kNonceSize);
  const auto cipher = cipher_for(sealing_secret(period), options_.rotate, period);
  size_t size = 0;
  if (cipher == nullptr ||
      !EVP_AEAD_CTX_seal(cipher.get(), &ticket[kHeaderSize], &size, ticket.size() - kHeaderSize, nonce,
                         kNonceSize, session.data(), session.size(), nullptr, 0)) {
    return std::nullopt;
  }
  return ticket;
}

std::optional<std::vector<uint8_t>> TicketKeys::open(Bytes ticket, WallTime now) const {
  CBS header;
  CBS_init(&header, ticket.data(), ticket.size());
  uint64_t period = 0;
  if (ticket.size() < kOverhead || !CBS_get_u64(&header, &period) || period < oldest_period(now) ||
      period > period_at(now + kClockSkew)) {
    return std::nullopt;
  }
  const Bytes sealed = ticket.subspan(kHeaderSize);
  std::vector<uint8_t> session(ticket.size() - kOverhead);
  for (const TicketSecret& secret : opening_secrets(period)) {
    const auto cipher = cipher_for(secret, options_.rotate, period);
    size_t size = 0;
    if (cipher != nullptr &&
        EVP_AEAD_CTX_open(cipher.get(), session.data(), &size, session.size(), &ticket[kPeriodSize],
                          kNonceSize, sealed.data(), sealed.size(), nullptr, 0)) {
      return session;
    }
    ERR_clear_error();
  }
  return std::nullopt;
}

void TicketKeys::refresh(WallTime now) {
  if (options_.secret_file.empty()) {
    const std::scoped_lock lock(mutex_);
    random_.erase(random_.begin(), random_.lower_bound(oldest_period(now)));
    return;
  }
  const FileStamp stamp = FileStamp::of(options_.secret_file);
  if (stamp == stamp_) return;
  const Result<TicketSecrets> secrets = TicketSecrets::load(options_.secret_file);
  if (!secrets) {
    if (std::exchange(complaint_, secrets.error()) != secrets.error()) {
      log::warning("cannot reload the ticket secret file; the old secrets stay in use",
                   {{"cause", complaint_}});
    }
    return;
  }
  stamp_ = stamp;
  complaint_.clear();
  {
    const std::scoped_lock lock(mutex_);
    fleet_ = *secrets;
  }
  log::info("ticket secrets reloaded", {{"file", options_.secret_file}});
}

}  // namespace twostep::tls
