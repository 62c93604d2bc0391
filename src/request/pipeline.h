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
  std::function<std::unique_ptr<Responder>(Context&, http::ResponseHandler&)> make_responder;
};

/// The pipeline that a route's keys ask for. It refers to the listener and the route. `rates` may be null if
/// the route has no rate limit.
Pipeline make_pipeline(const config::Listener& listener, const config::Route& route,
                       const std::shared_ptr<overload::RateTable>& rates);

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

  const Pipeline* pipeline_;
  std::vector<RivalRule> rival_rules_;
  size_t next_ = 0;
  bool ambiguous_ = false;
};

}  // namespace twostep::request
