#include "../unit/quic/link.h"
#include "config/load.h"
#include "quic/explanation.h"
#include "runtime/tls_contexts.h"
#include "targets.h"
#include "tls/policy/cipher_list.h"

namespace twostep::fuzz {
namespace {

using quic::rig::Client;

/// One for each cipher, with keys that are soon spent.
const tls::ServerContext& quic_context(size_t choice) {
  static const auto kContexts = [] {
    const auto loaded =
        runtime::TlsContexts::make(*config::load_file(material_folder() + "/twostep.yaml").config);
    std::vector<std::shared_ptr<const tls::ServerContext>> made;
    for (const auto* suite :
         {"TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"}) {
      tls::ServerOptions options = loaded.value().by_listener.front()->options();
      options.policy.ciphers_tls13 = tls::parse_ciphers(suite, tls::Version::kTls13).list;
      options.records.records_per_key = 16;
      made.push_back(tls::ServerContext::create(std::move(options)).value());
    }
    return made;
  }();
  return *kContexts[choice % kContexts.size()];
}

/// Plays the client, the network and the proxy's exchanges. seeds.py has the same numbers.
class Stage {
 public:
  Stage(uint8_t options, std::string parameters)
      : link_(quic_context(options & 3U), parameters.empty() ? Client::roomy() : std::move(parameters)) {
    if ((options & 4) != 0) link_.welcome = quic::Gate::Welcome::kValidated;
  }

  void play(uint8_t action, uint8_t argument, const std::string& content) {
    switch (action & 0x0f) {
      case 0: send_frames(argument, content); break;
      case 1: write(argument, content); break;
      case 2: answer(); break;
      case 3: link_.client.lose_packets(); break;
      case 4: link_.now += std::chrono::milliseconds(1 << argument % 17); break;
      case 5: link_.sender = quic::rig::endpoint(1 + argument % 3, argument / 3 % 4); break;
      case 6: link_.client.update_keys(); break;
      case 7: send_unsealed(argument, content); break;
      case 8: respond(argument, content.empty() ? 0 : as_bytes(content)[0]); break;
      case 9: control(argument); break;
      case 10: explain(argument, content); break;
      default: break;
    }
    if ((action & 0x80) == 0) serve();
    if (!link_.fault.empty()) fmt::print(stderr, "{}\n", link_.fault);
    require(link_.fault.empty());
    if (link_.session) require(link_.session->oldest_unfinished_head().value_or(link_.now) <= link_.now);
  }

 private:
  bool is_open() const { return link_.connection && !link_.connection->ending(); }

  void send_frames(uint8_t argument, const std::string& frames) {
    const Client::Level level =
        std::array{Client::kApplication, Client::kInitial, Client::kHandshake}[argument % 3];
    if (level == Client::kInitial && !link_.session) link_.shares_keys = false;
    link_.deliver(link_.client.seal(level, frames));
  }

  /// The argument is the stream, and whether the frame ends it and is overtaken.
  void write(uint8_t argument, const std::string& data) {
    const std::string frame = link_.client.write(argument & 0x3eU, data, (argument & 0x80) != 0);
    if ((argument & 0x40) == 0) return link_.send_frames(frame);
    overtaken_ += frame;
  }

  void answer() {
    if (!overtaken_.empty()) link_.send_frames(std::exchange(overtaken_, {}));
    link_.answer();
  }

  void send_unsealed(uint8_t argument, std::string datagram) {
    if ((argument & 2) != 0) datagram.insert(0, '@' + link_.client.server_id());
    if ((argument & 4) != 0) datagram.insert(0, link_.client.seal(Client::kHandshake, "\1"));
    if ((argument & 1) != 0) datagram.resize(quic::kSmallestInitial);
    link_.deliver(datagram);
  }

  /// The argument picks one of the last four requests, and what to do for it.
  void respond(uint8_t argument, uint8_t amount) {
    if (link_.calls.empty()) return;
    quic::Http3Stream& stream =
        std::next(link_.calls.rbegin(), (argument & 3) % std::ssize(link_.calls))->stream;
    http::Response response;
    response.has_body = amount % 2 == 0;
    switch (argument >> 2) {
      case 0: response.status = 103; [[fallthrough]];
      case 1: return stream.send_response(response);
      case 2: return send_body(stream, size_t{amount} * amount);
      case 3:
        if (amount % 2 != 0) response.headers.add({"sum", "1"});
        return stream.send_end(response.headers);
      case 4: return stream.reset(quic::Http3Error::kInternal);
      case 5: return stream.stop_upload();
      case 6: stream.claim_wide_slot(); return;
      default: require(stream.time_since_delivery(link_.now).value_or(Duration()) >= Duration());
    }
  }

  /// Each piece has its own byte, so that the client notices one that is sent again from reused memory.
  void send_body(quic::Http3Stream& stream, size_t size) {
    if (stream.room() != 0) stream.send_body(as_bytes(std::string(size, ++filler_)));
  }

  void control(uint8_t argument) {
    if (!is_open()) return;
    if (!link_.session) return link_.connection->refuse();
    switch (argument % 7) {
      case 0: return link_.session->begin_shutdown();
      case 1: return link_.session->go_away();
      case 2: return link_.connection->close(static_cast<uint64_t>(quic::Http3Error::kNone));
      case 3: return link_.connection->keep_alive(argument > 127);
      case 4: link_.has_room = !link_.has_room; return;
      case 5: link_.largest_datagram = quic::kSmallestInitial + argument; return;
      default: link_.is_frugal = !link_.is_frugal;
    }
  }

  /// A whole hello is found in a capture, whatever follows it.
  static void explain(uint8_t argument, const std::string& content) {
    Client client;
    const std::string before = (argument & 1) != 0 ? client.seal(Client::kInitial, content) : "";
    const std::string capture =
        before + client.seal(Client::kInitial, client.take_due(Client::kInitial)) + content;
    require(quic::explain_initials(quic_context(0), as_bytes(capture)) || !before.empty());
  }

  /// A timer that stays due would make a worker spin.
  void serve() {
    for (int calls = 0; calls < 10; ++calls) {
      link_.serve();
      if (!is_open() || !link_.has_room || link_.connection->deadline() > link_.now) return;
    }
    require(false);
  }

  quic::rig::Link link_;
  std::string overtaken_;
  char filler_ = 0;
};

}  // namespace

/// Nothing that `Link` watches for happens, and all memory that was counted is given back. The input is a
/// script for a client that holds the keys, since random bytes would never get past packet protection.
void datagrams(Bytes input) {
  FuzzedDataProvider script(input.data(), input.size());
  const auto next_step = [&](size_t least) {
    std::string step = script.ConsumeRandomLengthString(1400);
    step.resize(std::max(step.size(), least));
    return step;
  };
  quic_context(0);
  const size_t tally = memory_tally.total();
  {
    const std::string opening = next_step(1);
    Stage stage(as_bytes(opening)[0], opening.substr(1));
    while (script.remaining_bytes() != 0) {
      const std::string step = next_step(2);
      stage.play(as_bytes(step)[0], as_bytes(step)[1], step.substr(2));
    }
  }
  require(memory_tally.total() == tally);
}

}  // namespace twostep::fuzz
