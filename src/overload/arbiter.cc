#include "overload/arbiter.h"

#include <algorithm>
#include <cmath>

#include "overload/descriptors.h"
#include "overload/eviction.h"
#include "overload/warden.h"

namespace twostep::overload {
namespace {

// Rounds take at most a quarter of the time, however many clients there are to list.
constexpr int kRestPerEffort = 3;

// A count can stay too high for a moment with nobody to blame, as when sockets are on their way to a worker.
constexpr Duration kRestAfterNoVictims = std::chrono::milliseconds(2);

// Enough for a browser that loads a page, and for one download at full speed.
constexpr size_t kMostAllowedSockets = 32;
constexpr size_t kMostAllowedBytes = 16 << 20;

// A page with a WebSocket or two.
constexpr size_t kFewSockets = 4;

/// What it takes to bring `held` within `limit`.
Need need_for(Resource resource, double held, size_t limit) {
  const bool in_bytes =
      resource == Resource::kMemory || resource == Resource::kSocketMemory || resource == Resource::kDisk;
  const size_t headroom = limit / (in_bytes ? 16 : 32);
  const size_t allowance = std::min(
      limit / 8, in_bytes ? kMostAllowedBytes : std::clamp<size_t>(headroom, 2, kMostAllowedSockets));
  return {
      .excess = std::round(held) - static_cast<double>(limit),  // Shares of a socket do not add up exactly.
      .headroom = static_cast<double>(headroom),
      .allowance = static_cast<double>(allowance),
      .light = in_bytes ? 0 : static_cast<double>(std::min(allowance, kFewSockets))};
}

}  // namespace

struct Arbiter::Round {
  Shortage shortage;
  std::vector<Warden*> wardens;
  std::vector<Survey> surveys;               // These two by warden.
  std::vector<std::vector<size_t>> victims;  // As indices of the survey's claims.
  std::vector<IpAddress> heavy;
  size_t busy_workers = 0;
  Duration rest{};
};

Arbiter::Arbiter(net::Loop& control) : control_(control), rest_(control, [this] { begin_round(); }) {}

Arbiter::~Arbiter() = default;

void Arbiter::set_limits(const Limits& limits) {
  quota(Resource::kConnections).set_limit(limits.connections);
  quota(Resource::kHandshakes).set_limit(limits.handshakes);
  quota(Resource::kMemory).set_limit(limits.memory);
  quota(Resource::kSocketMemory).set_limit(limits.socket_memory);
  quota(Resource::kDisk).set_limit(limits.disk);
  standing_descriptors_ = limits.standing_descriptors;
  follow_open_file_limit();
  relieve_overdrawn();
}

void Arbiter::follow_open_file_limit() {
  quota(Resource::kDescriptors).set_limit(descriptor_budget(open_file_limit(), standing_descriptors_));
}

void Arbiter::enrol(Warden& warden) {
  const std::lock_guard lock(mutex_);
  wardens_.push_back(&warden);
}

Quota::Unit Arbiter::take(Resource counted) {
  Quota::Unit unit = quota(counted).take();
  if (quota(counted).overdrawn()) relieve({counted});
  return unit;
}

bool Arbiter::can_accept() const {
  return std::ranges::none_of(kConnectionResources,
                              [this](Resource needed) { return quota(needed).exhausted(); });
}

void Arbiter::relieve(const Shortage& shortage) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(wanted_, shortage) != 0) return;
  wanted_.push_back(shortage);
  control_.mailbox()->post([this] { begin_round(); });
}

void Arbiter::relieve_overdrawn() {
  for (const Resource resource : kCountedResources) {
    if (quota(resource).overdrawn()) relieve({resource});
  }
}

void Arbiter::on_each_worker(const std::function<void(Warden&, size_t)>& task, void (Arbiter::*next)()) {
  round_->busy_workers = round_->wardens.size();
  for (size_t i = 0; i < round_->wardens.size(); ++i) {
    Warden* warden = round_->wardens[i];
    warden->loop().mailbox()->post([this, task, next, warden, i] {
      task(*warden, i);
      control_.mailbox()->post([this, next] {
        if (--round_->busy_workers == 0) (this->*next)();
      });
    });
  }
}

void Arbiter::begin_round() {
  if (round_ || rest_.running()) return;
  {
    const std::lock_guard lock(mutex_);
    if (wanted_.empty()) return;
    round_ = std::make_unique<Round>(Round{.shortage = wanted_.front(), .wardens = wardens_});
    wanted_.pop_front();
  }
  // An operator can change the limit of a running process.
  if (round_->shortage.resource == Resource::kDescriptors) follow_open_file_limit();
  round_->surveys.resize(round_->wardens.size());
  on_each_worker(
      [&round = *round_](Warden& warden, size_t i) { round.surveys[i] = warden.survey(round.shortage); },
      &Arbiter::judge);
}

void Arbiter::judge() {
  const Instant began = Clock::now();
  Round& round = *round_;
  std::vector<Claim> claims;
  std::vector<size_t> starts;
  double held = 0;
  double awaited = 0;
  Duration longest_survey{};
  for (const Survey& survey : std::exchange(round.surveys, {})) {
    starts.push_back(claims.size());
    claims.insert(claims.end(), survey.claims.begin(), survey.claims.end());
    held += survey.held;
    awaited += survey.awaited;
    longest_survey = std::max(longest_survey, survey.effort);
  }

  const Resource resource = round.shortage.resource;
  size_t limit = resource == Resource::kPorts ? SIZE_MAX : quota(resource).limit();
  if (round.shortage.found_by_system) limit = std::min<size_t>(limit, std::lround(held - awaited));
  Need need = need_for(resource, held, limit);
  // Ports can be lost to closed connections or other programs, and then no client that holds one is to blame.
  need.spares_only = resource == Resource::kPorts && limit < local_port_count() / 8;
  Eviction eviction = choose_victims(claims, need);

  round.heavy = std::move(eviction.heavy);
  round.victims.resize(starts.size());
  for (const size_t victim : eviction.victims) {
    const size_t worker = std::ranges::upper_bound(starts, victim) - starts.begin() - 1;
    round.victims[worker].push_back(victim - starts[worker]);
  }
  round.rest = kRestPerEffort * (longest_survey + (Clock::now() - began));
  if (eviction.victims.empty()) round.rest = std::max(round.rest, kRestAfterNoVictims);
  on_each_worker(
      [&round](Warden& warden, size_t i) { warden.evict(round.shortage, round.victims[i], round.heavy); },
      &Arbiter::end_round);
}

void Arbiter::end_round() {
  for (Warden* warden : round_->wardens) warden->loop().mailbox()->post([warden] { warden->end_round(); });
  rest_.start(round_->rest);
  round_.reset();
  relieve_overdrawn();
}

}  // namespace twostep::overload
