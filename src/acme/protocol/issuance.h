#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "acme/protocol/certificates.h"
#include "acme/protocol/failure.h"
#include "acme/protocol/jose.h"
#include "acme/protocol/messages.h"
#include "config/acme.h"

namespace twostep::acme {

struct Account {
  std::string url;    // Empty until it is registered.
  std::string email;  // As the authority has it.

  bool operator==(const Account&) const = default;
};

/// An order, and the key that its certificate is to have.
struct OpenOrder {
  std::string url;
  std::string key_pem;
  Date placed;

  bool operator==(const OpenOrder&) const = default;
};

/// One attempt to get a certificate (RFC 8555 §7). It takes replies and the time, and says what to send next.
///
///     directory → account → new order → order ⇄ authorization ⇄ challenge
///                                       order ⇄ finalize
///                                       order → certificate
///
/// The authority's own state says what comes next, so an attempt can go on with the order of one that was cut
/// off.
class Issuance {
 public:
  struct Wish {
    Subject subject;
    std::vector<ChallengeType> challenges;  // Those that can be answered, the preferred one first.
    std::string replaces;                   // The ARI identifier of the old certificate, if any.
    bool failed_before = false;
  };

  /// Whoever sends it must first store `account()`, `order()` and the proof.
  struct Send {
    Request request;
    Duration delay{};
    std::optional<Proof> proof;
  };
  struct Issued {
    std::string pem;
  };
  using Step = std::variant<Send, Issued, Failure>;

  /// The first two must outlive it.
  Issuance(const config::Acme& settings, const AccountKey& key, Wish wish, Account account,
           std::optional<OpenOrder> order);

  Send start(Date now);
  Step on_reply(const Result<Reply>& reply, Date now);

  const Account& account() const { return account_; }
  /// Absent before one is placed, and once it can bring no certificate.
  const std::optional<OpenOrder>& order() const { return order_; }
  /// The challenge that was answered last.
  std::optional<ChallengeType> challenge() const { return challenge_; }

 private:
  /// Which reply is awaited. A nonce may be fetched first.
  enum class State : uint8_t {
    kDirectory,
    kAccount,
    kContact,
    kNewOrder,
    kOrder,
    kAuthorization,
    kChallenge,
    kFinalize,
    kCertificate,
  };

  Step post(State state, std::string url, std::string payload, std::optional<Proof> proof = {});
  Step poll(State state, std::string url, const Reply& reply);
  Send sign_or_fetch_nonce();

  Step on_success(const Reply& reply);
  Step on_error(const Reply& reply);
  Failure give_up(const Reply& reply, const Problem& problem);

  Step on_directory(Directory directory);
  Step register_account();
  Step on_account(const Reply& reply);
  Step go_on_with_account();
  Step place_order();
  Step on_order(Order order, const Reply& reply);
  Step fetch_next_authorization(const Reply& reply);
  Step on_authorization(const Authorization& authorization, const Reply& reply);
  Step answer(const Authorization& authorization, const Reply& reply);
  Step await_verdict(const Authorization& authorization, const Reply& reply);
  Failure fail_validation(const Challenge& challenge);
  Step end_order(Failure failure);
  Step finalize();
  Step on_certificate(const Reply& reply);

  const config::Acme& settings_;
  const AccountKey& key_;
  Wish wish_;
  Account account_;
  std::optional<OpenOrder> order_;

  State state_ = State::kDirectory;
  Date now_;
  Date deadline_;
  Directory directory_;

  // The request under way, kept to be signed again.
  std::string url_;
  std::string payload_;
  std::string nonce_;
  bool fetching_nonce_ = false;
  unsigned bad_nonces_ = 0;  // In a row.

  // Each is done at most once, so that no authority can keep an attempt going round.
  bool registered_ = false;
  bool placed_ = false;
  bool finalized_ = false;

  Order last_seen_;
  size_t authorization_ = 0;  // Those before it are valid, or not to blame.
  bool answered_ = false;     // That one's challenge.
  unsigned polls_ = 0;
  std::optional<ChallengeType> challenge_;
};

}  // namespace twostep::acme
