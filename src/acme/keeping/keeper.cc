#include "acme/keeping/keeper.h"

#include <utility>

namespace twostep::acme {
namespace {

constexpr size_t kMostQuestions = 32;
constexpr size_t kMostErrands = 8;  // Of each kind.
constexpr size_t kLongestLineForAdvice = 128;
constexpr std::chrono::seconds kRestWithoutAdvice(60);
constexpr std::chrono::seconds kTick(1);
constexpr std::chrono::hours kSweepInterval(1);

constexpr std::chrono::seconds kQuestionDeadline(5);
constexpr size_t kLargestAnswer = 64 << 10;
constexpr std::chrono::seconds kRestAfterDenial(60);
constexpr std::chrono::seconds kRestAfterError(10);

/// A public name needs no escaping.
std::string question_url(std::string_view ask, std::string_view name) {
  ask = ask.substr(0, ask.find('#'));
  return fmt::format("{}{}domain={}", ask, ask.find('?') == std::string_view::npos ? '?' : '&', name);
}

}  // namespace

void Keeper::Turnstile::enter(std::function<void()> task) {
  if (room_ == 0) return waiting_.push_back(std::move(task));
  --room_;
  task();
}

void Keeper::Turnstile::leave() {
  if (waiting_.empty()) {
    ++room_;
    return;
  }
  const std::function<void()> next = std::move(waiting_.front());
  waiting_.pop_front();
  next();
}

Keeper::Keeper(net::Loop& loop, std::shared_ptr<Inventory> inventory)
    : office_(loop, std::move(inventory)),
      ask_client_(loop, 2 * kMostQuestions),
      questions_(kMostQuestions),
      orders_(kMostErrands),
      advice_(kMostErrands),
      tick_(loop, [this] { on_tick(); }) {
  for (const Subject& subject : office_.inventory().subjects()) sites_[subject.label()].subject = subject;
  if (office_.storage().locks_owner_out()) {
    log::warning(
        "the storage is another user's, who cannot read what root writes; run as that user, or set user",
        {{"storage", office_.settings().storage}});
  }
}

Keeper::~Keeper() = default;

void Keeper::review_listed() {
  office_.outdate_advice();
  for (auto& [label, site] : sites_) site.due = {};
  on_tick();
}

void Keeper::review_on_demand(const std::string& name) {
  Site& site = sites_[name];
  site.subject = {{name}};
  review(site);
}

void Keeper::on_tick() {
  tick_.start(kTick);
  if (Clock::now() >= next_sweep_) {
    office_.storage().sweep();
    next_sweep_ = Clock::now() + kSweepInterval;
  }
  // A site on demand is busy for as long as it is here.
  for (auto& [label, site] : sites_) {
    if (!site.busy && (site.due <= current_date() || site.stamps != office_.storage().stamps(site.subject)))
      review(site);
  }
}

/// Also passes on what it finds, which may be another instance's work.
Result<Office::Findings> Keeper::look(Site& site) {
  site.stamps = office_.storage().stamps(site.subject);
  Result<Office::Findings> found = office_.inspect(site.subject);
  if (!found) return found;
  Inventory& inventory = office_.inventory();
  if (found->credential && !inventory.serve(site.subject, found->credential))
    site.stamps = {};  // It is not valid yet, so look again at the next tick.
  const Standing& standing = found->standing;
  const bool needed = standing.renews().value_or(Date()) <= current_date();
  inventory.post(site.subject, standing.renews(), needed ? standing.record().setback : std::nullopt);
  return found;
}

void Keeper::review(Site& site) {
  site.busy = true;
  const Result<Office::Findings> found = look(site);
  if (!found) return on_storage_failure(site, found.error());
  const auto [action, due] = found->plan;
  if (due > current_date()) {
    if (found->credential == nullptr && !found->standing.record().setback) {
      log_.write(Clock::now(), log::Level::kWarning, "an order waits, to keep within the authority's limits",
                 {{"name", site.subject.label()}, {"until", format_time(due)}});
    }
    return rest(site, due);
  }
  if (action == Plan::Action::kAskAdvice) return seek_advice(site);
  if (office_.inventory().lists(site.subject)) return send_errand(site, Errand::Leave::kToOrder);
  questions_.enter([this, &site] { ask(site); });
}

void Keeper::seek_advice(Site& site) {
  // A site on demand that waits here has one of the places for reviews, which new sites and renewals need
  // more.
  if (advice_.waiting() >= kLongestLineForAdvice && !office_.inventory().lists(site.subject))
    return rest(site, current_date() + kRestWithoutAdvice);
  send_errand(site, Errand::Leave::kToAsk);
}

void Keeper::ask(Site& site) {
  upstream::HttpClient::Request request =
      office_.own_request(question_url(office_.settings().ask, site.subject.label()), {});
  request.largest_answer = kLargestAnswer;
  request.deadline = kQuestionDeadline;
  site.question =
      ask_client_.send(std::move(request), [this, &site](const auto& answer) { on_answer(site, answer); });
}

void Keeper::on_answer(Site& site, const Result<upstream::HttpClient::Answer>& answer) {
  questions_.leave();
  Board& board = office_.inventory().board();
  if (answer && answer->head.status == 200) {
    board.count_question(Board::Answer::kApproved);
    return send_errand(site, Errand::Leave::kToOrder);
  }
  if (answer && answer->head.status < 500) {
    board.count_question(Board::Answer::kDenied);
    log_.write(Clock::now(), log::Level::kInfo, "on_demand.ask did not approve a name",
               {{"name", site.subject.label()}, {"status", static_cast<uint64_t>(answer->head.status)}});
    return rest(site, current_date() + kRestAfterDenial);
  }
  board.count_question(Board::Answer::kError);
  log_.write(Clock::now(), log::Level::kWarning, "on_demand.ask failed, which counts as a no",
             {{"name", site.subject.label()},
              {"cause", answer ? fmt::format("it answered {}", answer->head.status) : answer.error()}});
  rest(site, current_date() + kRestAfterError);
}

void Keeper::send_errand(Site& site, Errand::Leave leave) {
  Turnstile& turnstile = leave == Errand::Leave::kToOrder ? orders_ : advice_;
  turnstile.enter([this, &site, &turnstile, leave] {
    site.errand = std::make_unique<Errand>(
        office_, site.subject, leave,
        [this, &site, &turnstile](const Result<>& outcome) { on_errand_done(site, turnstile, outcome); });
  });
}

void Keeper::on_errand_done(Site& site, Turnstile& turnstile, const Result<>& outcome) {
  office_.loop().retire(std::move(site.errand));
  turnstile.leave();
  const Result<Office::Findings> found = outcome.and_then([&] { return look(site); });
  if (!found) return on_storage_failure(site, found.error());
  site.storage_failures = 0;
  rest(site, found->plan.due);
}

void Keeper::on_storage_failure(Site& site, const std::string& error) {
  const bool listed = office_.inventory().lists(site.subject);
  const unsigned count = ++site.storage_failures;
  const Setback setback{
      .counts = {count},
      .error = error,
      .cause = "the storage is full, damaged or not this user's; mend it, or name another folder as storage",
      .retry = current_date() + (listed ? back_off(Failure::Kind::kOutage, count) : kRestAfterError)};
  office_.announce_failure(site.subject, setback);
  office_.inventory().post(site.subject, std::nullopt, setback);
  // Or the errand's own writes would cut the rest short.
  site.stamps = office_.storage().stamps(site.subject);
  rest(site, setback.retry);
}

void Keeper::rest(Site& site, Date until) {
  site.busy = false;
  site.due = until;
  if (office_.inventory().lists(site.subject)) return;
  const auto entry = sites_.extract(site.subject.label());
  office_.inventory().demand()->settle(entry.key(), until, current_date());
}

}  // namespace twostep::acme
