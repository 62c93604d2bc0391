#include "acme/keeping/errand.h"

#include <algorithm>
#include <utility>

namespace twostep::acme {
namespace {

constexpr std::chrono::milliseconds kLockPoll(100);
constexpr size_t kLargestReply = 256 << 10;

/// No subject's file has a space in its name.
constexpr std::string_view kAccountLock = "the account";

Reply to_reply(upstream::HttpClient::Answer&& answer) {
  const auto field = [&](std::string_view name) {
    return std::string(answer.head.headers.find(name).value_or(""));
  };
  return {.status = answer.head.status,
          .body = std::move(answer.body),
          .location = field("Location"),
          .replay_nonce = field("Replay-Nonce"),
          .retry_after = field("Retry-After")};
}

}  // namespace

Errand::Errand(Office& office, Subject subject, Leave leave, std::function<void(Result<>)> done)
    : office_(office),
      storage_(office.storage()),
      subject_(std::move(subject)),
      leave_(leave),
      done_(std::move(done)),
      began_(Clock::now()),
      timer_(office.loop(), [this] { end_unless_waiting(std::exchange(delayed_, {})()); }) {
  after({}, [this] { return storage_.prepare().and_then([&] { return begin(); }); });
}

Result<> Errand::begin() {
  if (!subject_lock_) {
    Result<Descriptor> lock = storage_.try_lock(subject_.file_stem(), Clock::now() - began_);
    if (!lock) return tl::unexpected(lock.error());
    subject_lock_ = std::move(*lock);
  }
  // Whoever has the lock, or had it, may have done the work.
  Result<Office::Findings> found = office_.inspect(subject_);
  if (!found) return tl::unexpected(found.error());
  standing_ = std::move(found->standing);
  if (found->plan.due > current_date()) return {};
  if (found->plan.action == Plan::Action::kOrder) {
    if (leave_ != Leave::kToOrder) return {};
    return subject_lock_ ? begin_order() : wait_for_lock();
  }
  // Another instance's new certificate would go unserved during a wait for the lock, or for the advice.
  if (!subject_lock_ || leave_ != Leave::kToAsk) return {};

  query_.emplace(standing_->leaf()->ari_id, standing_->record().advice);
  send({.url = office_.settings().directory}, {}, std::bind_front(&Errand::on_advice, this));
  return {};
}

Result<> Errand::on_advice(const Result<Reply>& reply) {
  const auto next = query_->on_reply(reply, current_date());
  if (const Request* request = std::get_if<Request>(&next)) {
    send(*request, {}, std::bind_front(&Errand::on_advice, this));
    return {};
  }
  standing_->record().advice = std::get<Advice>(next);
  return storage_.write_record(subject_, standing_->record());
}

Result<> Errand::begin_order() {
  Result<Descriptor> lock = storage_.try_lock(kAccountLock, Clock::now() - began_);
  if (!lock) return tl::unexpected(lock.error());
  if (!*lock) return wait_for_lock();
  Result<AccountKey> key = storage_.claim_account_key();
  if (!key) return tl::unexpected(key.error());
  const Result<Account> account = storage_.read_account(*key);
  if (!account) return tl::unexpected(account.error());

  // If this cannot be written, nor could a failure, and the authority would be asked again and again.
  const Record& record = standing_->record();
  if (Result<> written = storage_.write_record(subject_, record); !written) return written;
  if (standing_->needs_first_order()) {
    if (Result<> counted = office_.count_first_orders(1); !counted) return counted;
    order_counted_ = true;
  }

  if (account->url.empty()) account_lock_ = std::move(*lock);
  key_ = std::move(*key);
  saved_account_ = *account;
  const Issuance::Wish wish{.subject = subject_,
                            .challenges = office_.challenges(record.challenge),
                            .replaces = standing_->leaf() ? standing_->leaf()->ari_id : "",
                            .failed_before = record.setback.has_value()};
  issuance_.emplace(office_.settings(), *key_, wish, *account, record.order);
  return follow(issuance_->start(current_date()));
}

Result<> Errand::follow(const Issuance::Step& step) {
  if (const auto* failure = std::get_if<Failure>(&step)) return on_failed(*failure);
  if (const auto* issued = std::get_if<Issuance::Issued>(&step)) return on_issued(issued->pem);
  const auto& [request, delay, proof] = std::get<Issuance::Send>(step);
  if (Result<> saved = save_progress(); !saved) return saved;
  if (proof) {
    if (Result<> written = storage_.write_proof(proofs_.emplace_back(*proof)); !written) return written;
  }
  send(request, delay,
       [this](const Result<Reply>& reply) { return follow(issuance_->on_reply(reply, current_date())); });
  return {};
}

Result<> Errand::save_progress() {
  if (issuance_->account() != saved_account_) {
    saved_account_ = issuance_->account();
    if (Result<> written = storage_.write_account(*key_, saved_account_); !written) return written;
    account_lock_.close();
  }
  Record& record = standing_->record();
  if (issuance_->order() == record.order) return {};
  record.order = issuance_->order();
  order_counted_ = false;
  return storage_.write_record(subject_, record);
}

Result<> Errand::on_issued(const std::string& pem) {
  if (Result<> written = storage_.write_certificate(subject_, pem); !written) return written;
  withdraw_proofs();
  return office_.inspect(subject_).map([&](Office::Findings&& found) {
    office_.announce_issue(subject_, found.credential, issuance_->challenge());
    found.standing.note_issue(current_date());
    // The certificate has ended the order, so nothing is lost if this fails.
    std::ignore = storage_.write_record(subject_, found.standing.record());
  });
}

Result<> Errand::on_failed(const Failure& failure) {
  // In one write, or a kill could end the order and forget that it failed.
  Record& record = standing_->record();
  record.order = issuance_->order();
  if (record.order) order_counted_ = false;
  std::vector<ChallengeType> others = office_.challenges({});
  std::erase(others, issuance_->challenge());
  standing_->note_failure(failure, others.empty() ? std::nullopt : std::optional(others.front()),
                          current_date());
  office_.announce_failure(subject_, *record.setback);
  Result<> saved = storage_.write_record(subject_, record);

  if (saved && failure.concerns_all_names && failure.retry_after)
    saved = office_.keep_quiet(*failure.earliest_retry());
  if (!saved) return saved;
  if (!record.order) withdraw_proofs();
  if (record.setback->retry > current_date()) return {};
  account_lock_.close();
  return begin();
}

/// Only once the order is over. Until then the authority may still come to look, and any instance may answer.
void Errand::withdraw_proofs() {
  for (const Proof& proof : std::exchange(proofs_, {})) storage_.remove_proof(proof);
  // An attempt that was cut off may have left these. Its HTTP-01 tokens are unknown, and wait for the sweep.
  for (const std::string& name : subject_.names)
    storage_.remove_proof({ChallengeType::kTlsAlpn, validation_name(name)});
}

void Errand::send(const Request& request, Duration delay, Handler handler) {
  upstream::HttpClient::Request sent = office_.own_request(request.url, office_.settings().tls);
  sent.method = request.method;
  sent.body = request.body;
  sent.largest_answer = kLargestReply;
  sent.deadline = std::chrono::seconds(30);
  if (!request.body.empty()) sent.headers.add("Content-Type", "application/jose+json");
  after(delay, [this, sent = std::move(sent), handler = std::move(handler)] {
    exchange_ = office_.client().send(sent, [this, handler](Result<upstream::HttpClient::Answer> answer) {
      exchange_.cancel();
      end_unless_waiting(handler(std::move(answer).map(to_reply)));
    });
    return Result<>();
  });
}

Result<> Errand::wait_for_lock() {
  after(kLockPoll, [this] { return begin(); });
  return {};
}

void Errand::after(Duration delay, std::function<Result<>()> action) {
  delayed_ = std::move(action);
  timer_.start(delay);
}

void Errand::end_unless_waiting(const Result<>& outcome) {
  if (timer_.running() || exchange_) return;
  // An authority that is down must not use up the allowance.
  if (order_counted_) std::ignore = office_.count_first_orders(-1);
  account_lock_.close();
  subject_lock_.close();
  done_(outcome);
}

}  // namespace twostep::acme
