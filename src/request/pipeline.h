#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <vector>

#include "overload/rate_table.h"
#include "request/responder.h"
#include "request/step.h"

namespace twostep::request {

/// What one route does with a request: its steps in order, and then its responder.
struct Pipeline {
  template <typename T, typename... Arguments>
  void add(Arguments&&... arguments) {
    auto step = std::make_unique<T>(std::forward<Arguments>(arguments)...);
    if constexpr (std::is_base_of_v<Rule, T>) rules.push_back(step.get());
    steps.push_back(std::move(step));
  }

  std::vector<std::unique_ptr<const Step>> steps;
  std::vector<const Rule*> rules;  // Those of `steps` that are.

  // How many steps see the request as the client sent it, and how many rules are up to its auth check, if it
  // has one. A rival's rules up to there must run before the later steps, which may forge credentials or the
  // host.
  size_t judging_steps = 0;
  size_t rules_to_auth = 0;

  std::function<std::unique_ptr<Responder>(Context&, http::ResponseHandler&)> make_responder;
};

/// The pipeline that a route's keys ask for. It refers to the configuration. `rates` may be null if
/// the route has no rate limit.
Pipeline make_pipeline(const config::Config& config, const config::Listener& listener,
                       const config::Route& route, const std::shared_ptr<overload::RateTable>& rates);

/// One request's way through the steps of its route, and then through the rules of its rivals.
class Plan {
 public:
  explicit Plan(const Pipeline& pipeline) : pipeline_(&pipeline) {}

  void add_rival(const Pipeline& rival, Rival::Kind kind);

  /// For a request whose rivals could not be found: it is refused after its route's own steps.
  void refuse_ambiguous() { ambiguous_ = true; }

  /// Runs further steps until one answers or pauses, or none is left.
  Verdict advance(Context& context, Continuation& continuation);

  void filter_trailers(const Context& context, http::Headers& trailers) const;
  const Pipeline& pipeline() const { return *pipeline_; }

 private:
  struct RivalRule {
    const Rule* rule;
    Rival::Kind kind;
  };

  /// Runs further steps of the route up to the first count, and then rules of rivals up to the second.
  Verdict advance_to(size_t steps, size_t rival_rules, Context& context, Continuation& continuation);

  const Pipeline* pipeline_;
  std::vector<RivalRule> rival_rules_;
  size_t early_rival_rules_ = 0;  // Those at the front, which run after the route's `judging_steps`.
  size_t next_step_ = 0;
  size_t next_rival_rule_ = 0;
  bool ambiguous_ = false;
};

}  // namespace twostep::request
