#pragma once

#include <vector>

#include "base/owned_set.h"
#include "ingress/client.h"
#include "net/http2_link.h"
#include "net/timer.h"

namespace twostep::ingress {

/// Serves HTTP/2 to a client: one exchange for each stream.
class Http2Driver final : public Driver, net::Http2Link {
 public:
  explicit Http2Driver(Client& client);
  ~Http2Driver() override;

 private:
  class Call;

  /// What the client's timer is timing.
  enum class Wait : uint8_t { kNothing, kRequest, kRestOfHead };

  void on_input() override;
  void on_drained() override;
  void on_failure(const net::Stream::Failure& failure) override;
  void on_timeout() override;
  void on_drain() override;
  void add_to(overload::Holding& holding) const override;
  void give_way() override;

  void on_request(int32_t id, http::Parsed<http::Request>&& request) override;
  void on_malformed_request(int32_t id) override;
  void on_too_many_streams() override { client_.note_refusal("streams"); }
  void send_frames() override;

  Call& add_call(int32_t id);
  void add_lingering(Call& call);
  void on_end_of_input();
  void on_farewell_timer();
  void update_wait();
  void say_goodbye_and_close(request::Outcome outcome);
  void close(request::Outcome outcome = request::Outcome::kClientLeft);

  Client& client_;
  OwnedSet<Call> calls_;
  std::vector<Call*> held_;       // Only during `on_input`.
  std::vector<Call*> lingering_;  // Oldest first.
  net::Timer farewell_timer_;
  MemoryEstimate memory_;
  size_t tally_before_input_ = 0;
  size_t exchanges_ = 0;  // Those not yet done.
  Wait wait_ = Wait::kRequest;
  bool served_ = false;  // Some request has come.
  bool warned_ = false;  // Of a drain.
  bool closed_ = false;
};

}  // namespace twostep::ingress
