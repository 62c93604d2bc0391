#include "acme/protocol/issuance.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "acme/json.h"
#include "base/address.h"
#include "base/text.h"
#include "tls/cert/generation.h"

namespace twostep::acme {
namespace {

/// An order that takes longer stays open for the next attempt, and others get their turn.
constexpr std::chrono::minutes kLongestAttempt(2);
constexpr unsigned kMostBadNonces = 25;

/// The payload of a POST that only reads (RFC 8555 §6.3).
constexpr const char* kGet = "";

json::Value contacts(const std::string& email) {
  return email.empty() ? json::Value::array() : json::Value::array({"mailto:" + email});
}

bool is_rate_limit(const Reply& reply, const Problem& problem) {
  return reply.status == 429 || problem.type == "rateLimited";
}

}  // namespace

Issuance::Issuance(const config::Acme& settings, const AccountKey& key, Wish wish, Account account,
                   std::optional<OpenOrder> order)
    : settings_(settings),
      key_(key),
      wish_(std::move(wish)),
      account_(std::move(account)),
      order_(std::move(order)) {}

Issuance::Send Issuance::start(Date now) {
  deadline_ = now + kLongestAttempt;
  url_ = settings_.directory;
  return {.request = {.url = url_}};
}

Issuance::Step Issuance::post(State state, std::string url, std::string payload, std::optional<Proof> proof) {
  state_ = state;
  url_ = std::move(url);
  payload_ = std::move(payload);
  bad_nonces_ = 0;
  Send send = sign_or_fetch_nonce();
  send.proof = std::move(proof);
  return send;
}

Issuance::Step Issuance::poll(State state, std::string url, const Reply& reply) {
  const Date asked = parse_retry_after(reply.retry_after, now_).value_or(now_);
  if (asked >= deadline_) {
    return Failure{.error = "the authority is still working on the order", .retry_after = asked};
  }
  Step step = post(state, std::move(url), kGet);
  const std::chrono::milliseconds own_pace(100 << std::min(polls_++, 5U));
  std::get<Send>(step).delay = std::max<Duration>(asked - now_, own_pace);
  return step;
}

Issuance::Send Issuance::sign_or_fetch_nonce() {
  fetching_nonce_ = nonce_.empty();
  if (fetching_nonce_) return {.request = {.method = "HEAD", .url = directory_.new_nonce}};
  return {.request = {"POST", url_, key_.sign(url_, std::exchange(nonce_, {}), account_.url, payload_)}};
}

Issuance::Step Issuance::on_reply(const Result<Reply>& reply, Date now) {
  now_ = now;
  if (!reply) return Failure::unreachable(fetching_nonce_ ? directory_.new_nonce : url_, reply.error());
  if (is_token(reply->replay_nonce)) nonce_ = reply->replay_nonce;
  if (!fetching_nonce_) return reply->succeeded() ? on_success(*reply) : on_error(*reply);
  if (!reply->succeeded()) return give_up(*reply, Problem::of(*reply));
  if (nonce_.empty()) return Failure::unreadable(directory_.new_nonce, "it has no nonce");
  return sign_or_fetch_nonce();
}

Issuance::Step Issuance::on_success(const Reply& reply) {
  const auto with = [&](auto parsed, auto go_on) -> Step {
    return parsed ? go_on(std::move(*parsed)) : Failure::unreadable(url_, parsed.error());
  };
  switch (state_) {
    case State::kDirectory:
      return with(Directory::parse(reply.body),
                  [&](Directory parsed) { return on_directory(std::move(parsed)); });
    case State::kAccount: return on_account(reply);
    case State::kContact: account_.email = settings_.email; return go_on_with_account();
    case State::kNewOrder:
      if (!is_https_url(reply.location))
        return Failure::unreadable(url_, "it does not say where the order is");
      order_ = {reply.location, make_p256_key(), now_};
      placed_ = true;
      [[fallthrough]];
    case State::kOrder:
    case State::kFinalize:
      return with(Order::parse(reply.body), [&](Order parsed) { return on_order(std::move(parsed), reply); });
    case State::kAuthorization:
      return with(Authorization::parse(reply.body),
                  [&](const Authorization& parsed) { return on_authorization(parsed, reply); });
    case State::kChallenge:
      return poll(State::kAuthorization, last_seen_.authorizations[authorization_], reply);
    case State::kCertificate: break;
  }
  return on_certificate(reply);
}

Issuance::Step Issuance::on_error(const Reply& reply) {
  const Problem problem = Problem::of(reply);
  if (state_ == State::kDirectory || is_rate_limit(reply, problem) || reply.status > 500)
    return give_up(reply, problem);
  if (problem.type == "badNonce") {
    if (++bad_nonces_ < kMostBadNonces) return sign_or_fetch_nonce();
    return Failure::refused(problem, Failure::Kind::kOutage);
  }
  if (problem.type == "accountDoesNotExist" && !registered_ && !placed_) {
    order_.reset();
    return register_account();
  }
  // The old certificate may be another account's, or already replaced. Authorities word that in many ways,
  // some as a fault of their own. But a replacement is exempt from rate limits, so one such fault is not
  // enough.
  if (state_ == State::kNewOrder && !wish_.replaces.empty() && (reply.status < 500 || wish_.failed_before)) {
    wish_.replaces.clear();
    return place_order();
  }
  // An earlier attempt's request may have arrived since we looked.
  if (state_ == State::kFinalize && problem.type == "orderNotReady")
    return poll(State::kOrder, order_->url, reply);

  const Failure failure = give_up(reply, problem);
  const bool about_order = state_ > State::kNewOrder && !problem.type.empty() && reply.status < 500;
  return about_order || (state_ == State::kOrder && reply.status == 404) ? end_order(failure) : failure;
}

Failure Issuance::give_up(const Reply& reply, const Problem& problem) {
  const bool limited = is_rate_limit(reply, problem);
  const bool refused = limited || (!problem.type.empty() && reply.status < 500);
  Failure failure =
      !refused && reply.status < 500
          ? Failure::unreadable(url_, problem.words)
          : Failure::refused(problem, refused ? Failure::Kind::kRefusal : Failure::Kind::kOutage);
  failure.retry_after = parse_retry_after(reply.retry_after, now_);
  if (limited && !failure.retry_after) failure.retry_after = now_ + std::chrono::hours(1);
  failure.concerns_all_names = reply.status == 503 || fetching_nonce_ || state_ < State::kNewOrder;
  return failure;
}

Issuance::Step Issuance::on_directory(Directory directory) {
  directory_ = std::move(directory);
  if (!settings_.profile.empty() && std::ranges::count(directory_.profiles, settings_.profile) == 0) {
    const std::string offered = fmt::format("{:.200}", fmt::to_string(fmt::join(directory_.profiles, ", ")));
    return Failure::refused(
        {"invalidProfile", fmt::format("there is no profile {}; the authority offers {}",
                                       quote(settings_.profile), offered.empty() ? "none" : offered)});
  }
  return account_.url.empty() ? register_account() : go_on_with_account();
}

Issuance::Step Issuance::register_account() {
  registered_ = true;
  account_ = {};
  json::Value request = {{"termsOfServiceAgreed", true}};
  if (!settings_.email.empty()) request["contact"] = contacts(settings_.email);
  if (const auto& external = settings_.external_account) {
    request["externalAccountBinding"] =
        json::parse(key_.bind(directory_.new_account, external->id, external->key));
  }
  return post(State::kAccount, directory_.new_account, json::print(request));
}

Issuance::Step Issuance::on_account(const Reply& reply) {
  if (!is_https_url(reply.location)) return Failure::unreadable(url_, "it does not say where the account is");
  // RFC 8555 §7.3.1: 200 means that the key had an account already, whose contact was left as it was.
  account_ = {reply.location, reply.status == 201 ? settings_.email : ""};
  return go_on_with_account();
}

Issuance::Step Issuance::go_on_with_account() {
  if (account_.email != settings_.email)
    return post(State::kContact, account_.url, json::print({{"contact", contacts(settings_.email)}}));
  return order_ ? post(State::kOrder, order_->url, kGet) : place_order();
}

Issuance::Step Issuance::place_order() {
  authorization_ = 0;
  answered_ = false;
  finalized_ = false;
  json::Value request;
  for (const std::string& name : wish_.subject.names)
    request["identifiers"].push_back({{"type", IpAddress::parse(name) ? "ip" : "dns"}, {"value", name}});
  if (!settings_.profile.empty()) request["profile"] = settings_.profile;
  if (directory_.renewal_info.empty()) wish_.replaces.clear();  // RFC 9773 §5.
  if (!wish_.replaces.empty()) request["replaces"] = wish_.replaces;
  return post(State::kNewOrder, directory_.new_order, json::print(request));
}

Issuance::Step Issuance::on_order(Order order, const Reply& reply) {
  last_seen_ = std::move(order);
  switch (last_seen_.status) {
    case Status::kValid: return post(State::kCertificate, last_seen_.certificate, kGet);
    case Status::kReady: return finalized_ ? poll(State::kOrder, order_->url, reply) : finalize();
    case Status::kProcessing: return poll(State::kOrder, order_->url, reply);
    case Status::kPending:
    case Status::kInvalid: break;
  }
  return fetch_next_authorization(reply);
}

/// An invalid order's authorizations are read too, for one of them says why.
Issuance::Step Issuance::fetch_next_authorization(const Reply& reply) {
  answered_ = false;
  if (authorization_ < last_seen_.authorizations.size())
    return post(State::kAuthorization, last_seen_.authorizations[authorization_], kGet);
  if (last_seen_.status == Status::kInvalid)
    return end_order(Failure::refused(last_seen_.error.value_or(Problem{.words = "the order is invalid"})));
  return state_ == State::kAuthorization ? post(State::kOrder, order_->url, kGet)
                                         : poll(State::kOrder, order_->url, reply);
}

Issuance::Step Issuance::on_authorization(const Authorization& authorization, const Reply& reply) {
  if (authorization.status == Status::kInvalid) {
    const auto failed = std::ranges::find(authorization.challenges, Status::kInvalid, &Challenge::status);
    if (failed != authorization.challenges.end()) return fail_validation(*failed);
    last_seen_.status = Status::kInvalid;
  }
  if (authorization.status != Status::kValid && last_seen_.status != Status::kInvalid)
    return answered_ ? await_verdict(authorization, reply) : answer(authorization, reply);
  ++authorization_;
  polls_ = 0;
  return fetch_next_authorization(reply);
}

Issuance::Step Issuance::answer(const Authorization& authorization, const Reply& reply) {
  if (std::ranges::count(wish_.subject.names, authorization.name) == 0)
    return end_order(Failure::unreadable(url_, "it is about another name"));

  // One that an earlier attempt began comes before all others.
  const std::vector<Challenge>& offered = authorization.challenges;
  auto chosen = std::ranges::find(offered, Status::kProcessing, &Challenge::status);
  for (const ChallengeType type : wish_.challenges) {
    if (chosen == offered.end()) chosen = std::ranges::find(offered, type, &Challenge::type);
  }
  if (chosen == offered.end()) {
    return end_order(
        {.kind = Failure::Kind::kRefusal,
         .error = "the authority offers no challenge that this configuration can answer",
         .cause = "HTTP-01 needs a listener with mode: redirect, and DNS-01 another ACME client"});
  }
  answered_ = true;
  challenge_ = chosen->type;
  Proof proof = Proof::make(*chosen, authorization.name, key_.thumbprint());
  if (chosen->status == Status::kPending) return post(State::kChallenge, chosen->url, "{}", std::move(proof));
  Step step = poll(State::kAuthorization, url_, reply);
  if (Send* send = std::get_if<Send>(&step)) send->proof = std::move(proof);
  return step;
}

/// Not every authority ends the authorization when a challenge fails. step-ca leaves it pending, and others
/// go on trying for hours (RFC 8555 §8.2). Only the challenge's error then says what is wrong.
Issuance::Step Issuance::await_verdict(const Authorization& authorization, const Reply& reply) {
  Step step = poll(State::kAuthorization, url_, reply);
  const auto ours = std::ranges::find_if(
      authorization.challenges, [&](const Challenge& offered) { return offered.type == challenge_; });
  if (ours == authorization.challenges.end() || ours->status == Status::kValid) return step;
  const bool may_recover = ours->status == Status::kProcessing && std::holds_alternative<Send>(step);
  return ours->status == Status::kInvalid || (ours->error && !may_recover) ? fail_validation(*ours) : step;
}

Failure Issuance::fail_validation(const Challenge& challenge) {
  challenge_ = challenge.type;
  order_.reset();
  return Failure::invalid(challenge);
}

/// An earlier attempt's order may simply have expired, which is no failure.
Issuance::Step Issuance::end_order(Failure failure) {
  order_.reset();
  if (placed_) return failure;
  return place_order();
}

Issuance::Step Issuance::finalize() {
  const tls::KeyPtr key = parse_p256_key(order_->key_pem);
  if (key == nullptr) return end_order({.error = "the order's stored key is damaged"});
  finalized_ = true;
  polls_ = 0;
  const std::string request = tls::make_signing_request(key.get(), wish_.subject.names);
  return post(State::kFinalize, last_seen_.finalize, json::print({{"csr", base64url(request)}}));
}

Issuance::Step Issuance::on_certificate(const Reply& reply) {
  Result<std::string> pem = assemble_credential(reply.body, order_->key_pem, wish_.subject, now_);
  if (pem) return Issued{std::move(*pem)};
  // The order stays. Another would count against the authority's limits, and is unlikely to be better.
  return Failure::unreadable(url_, pem.error());
}

}  // namespace twostep::acme
