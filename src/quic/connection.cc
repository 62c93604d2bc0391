#include "quic/connection.h"

#include <new>
#include <utility>

#include <openssl/rand.h>

#include "quic/counting_allocator.h"
#include "quic/native.h"

namespace twostep::quic {
namespace {

// Beside what ngtcp2 allocates: this object, its owner and its keys.
constexpr size_t kOwnBytes = 6 << 10;

// It bounds what waits behind a gap. Whatever is in order is the streams' to bound.
constexpr size_t kConnectionWindow = 8 << 20;

// HTTP/3 needs three, and clients open others to keep servers tolerant.
constexpr size_t kOneWayStreams = 16;

// Ethernet, a tunnel in it, and the least that IPv6 promises.
constexpr uint16_t kProbeSizes[] = {PacketBatch::kLargestDatagram, 1372, 1232};

// ngtcp2 returns to its last four paths without validating them again.
constexpr size_t kRememberedAddresses = 8;

// Many NATs forget a UDP flow after 30 seconds.
constexpr Duration kLongestKeepAlive = std::chrono::seconds(15);
constexpr Duration kShortestKeepAlive = std::chrono::milliseconds(250);

// While ngtcp2 validates a path it can count an ID that it has retired, so it enforces more than it
// announces.
constexpr size_t kAnnouncedIds = 4;
constexpr size_t kToleratedIds = 8;

constexpr size_t kLongestParameters = 256;

ngtcp2_settings settings_for(const Admission& admission, Instant now) {
  ngtcp2_settings settings;
  ngtcp2_settings_default(&settings);
  settings.initial_ts = to_native(now);
  settings.max_tx_udp_payload_size = PacketBatch::kLargestDatagram;
  settings.pmtud_probes = kProbeSizes;
  settings.pmtud_probeslen = std::size(kProbeSizes);
  if (admission.retry_id) {
    settings.token = admission.token.data();
    settings.tokenlen = admission.token.size();
    settings.token_type = NGTCP2_TOKEN_TYPE_RETRY;
  }
  return settings;
}

ngtcp2_transport_params parameters_for(const Admission& admission, const Connection::Limits& limits,
                                       const ResetToken& reset_token) {
  ngtcp2_transport_params parameters;
  ngtcp2_transport_params_default(&parameters);
  parameters.initial_max_data = kConnectionWindow;
  parameters.initial_max_stream_data_bidi_remote = Connection::kInitialStreamWindow;
  parameters.initial_max_stream_data_uni = Connection::kInitialStreamWindow;
  parameters.initial_max_streams_bidi = limits.streams;
  parameters.initial_max_streams_uni = kOneWayStreams;
  parameters.max_idle_timeout = to_native(limits.idle);
  parameters.active_connection_id_limit = kToleratedIds;
  parameters.original_dcid = to_native(admission.original_id);
  parameters.original_dcid_present = 1;
  parameters.retry_scid = to_native(admission.retry_id.value_or(ConnectionId()));
  parameters.retry_scid_present = admission.retry_id.has_value();
  std::ranges::copy(reset_token, parameters.stateless_reset_token);
  parameters.stateless_reset_token_present = 1;
  return parameters;
}

ngtcp2_ccerr transport_error(uint64_t code) {
  return {.type = NGTCP2_CCERR_TYPE_TRANSPORT, .error_code = code};
}

}  // namespace

/// ngtcp2's calls, turned into ours.
struct Connection::Callbacks {
  /// Runs `action`, and stops ngtcp2 if the connection has ended by then.
  template <typename Action>
  static int run(void* user_data, Action action) {
    auto& self = *static_cast<Connection*>(user_data);
    if (!self.ending_) action(self);
    return self.ending_ ? NGTCP2_ERR_CALLBACK_FAILURE : 0;
  }

  /// Streams exist only once the connection is established.
  template <auto kMethod, typename... Arguments>
  static int tell(void* user_data, Arguments... arguments) {
    return run(user_data, [&](Connection& self) {
      if (self.application_ != nullptr) (self.application_->*kMethod)(arguments...);
    });
  }

  static int client_initial(ngtcp2_conn* connection, const ngtcp2_cid* id, void* user_data) {
    return run(user_data, [&](Connection& self) {
      if (!self.protection_.install_initial_keys(connection, to_id(*id).bytes()))
        self.end_for(NGTCP2_ERR_NOMEM);
    });
  }

  static int crypto_data(ngtcp2_conn*, ngtcp2_encryption_level native, uint64_t, const uint8_t* data,
                         size_t size, void* user_data) {
    const Level level = native == NGTCP2_ENCRYPTION_LEVEL_INITIAL     ? Level::kInitial
                        : native == NGTCP2_ENCRYPTION_LEVEL_HANDSHAKE ? Level::kHandshake
                                                                      : Level::kApplication;
    return run(user_data, [&](Connection& self) { self.receive_messages(level, {data, size}); });
  }

  static int handshake_completed(ngtcp2_conn*, void* user_data) {
    return run(user_data, [](Connection& self) { self.establish(); });
  }

  static int stream_data(ngtcp2_conn* connection, uint32_t flags, int64_t stream, uint64_t,
                         const uint8_t* data, size_t size, void* user_data, void*) {
    // So that a stalled stream holds up no other.
    ngtcp2_conn_extend_max_offset(connection, size);
    return tell<&Application::on_stream_data>(user_data, stream, Bytes(data, size),
                                              (flags & NGTCP2_STREAM_DATA_FLAG_FIN) != 0);
  }

  static int acknowledged(ngtcp2_conn*, int64_t stream, uint64_t, uint64_t size, void* user_data, void*) {
    static_cast<Connection*>(user_data)->sender_.note_delivery();
    return tell<&Application::on_stream_acknowledged>(user_data, stream, size);
  }

  static int stream_close(ngtcp2_conn*, uint32_t, int64_t stream, uint64_t error, void* user_data, void*) {
    // What was sent on a stream that is reset may never be acknowledged.
    static_cast<Connection*>(user_data)->sender_.note_delivery();
    return tell<&Application::on_stream_closed>(user_data, stream, error);
  }

  static int stream_reset(ngtcp2_conn*, int64_t stream, uint64_t, uint64_t, void* user_data, void*) {
    return tell<&Application::on_stream_reset>(user_data, stream);
  }

  static int stream_credit(ngtcp2_conn*, int64_t stream, uint64_t, void* user_data, void*) {
    return tell<&Application::on_stream_credit>(user_data, stream);
  }

  static int stream_limit(ngtcp2_conn*, uint64_t streams, void* user_data) {
    return tell<&Application::on_stream_limit>(user_data, streams);
  }

  static int new_id(ngtcp2_conn*, ngtcp2_cid* out, uint8_t* token, size_t, void* user_data) {
    return run(user_data, [&](Connection& self) {
      const ConnectionId id = self.issuer_.new_id();
      *out = to_native(id);
      std::ranges::copy(self.issuer_.reset_token(id), token);
      self.host_.add_id(id);
    });
  }

  static int remove_id(ngtcp2_conn*, const ngtcp2_cid* id, void* user_data) {
    return run(user_data, [&](Connection& self) { self.host_.remove_id(to_id(*id)); });
  }

  static int path_validation(ngtcp2_conn*, uint32_t, const ngtcp2_path* path, const ngtcp2_path*,
                             ngtcp2_path_validation_result result, void* user_data) {
    if (result != NGTCP2_PATH_VALIDATION_RESULT_SUCCESS) return 0;
    return run(user_data, [&](Connection& self) { self.note_validated(NativePath::read(*path).remote); });
  }

  static ngtcp2_callbacks make_table() {
    ngtcp2_callbacks table{};
    Protection::fill(table);
    table.recv_client_initial = client_initial;
    table.recv_crypto_data = crypto_data;
    table.handshake_completed = handshake_completed;
    table.recv_stream_data = stream_data;
    table.acked_stream_data_offset = acknowledged;
    table.stream_close = stream_close;
    table.stream_reset = stream_reset;
    table.extend_max_stream_data = stream_credit;
    table.extend_max_remote_streams_bidi = stream_limit;
    table.get_new_connection_id = new_id;
    table.remove_connection_id = remove_id;
    table.path_validation = path_validation;
    table.rand = [](uint8_t* out, size_t size, const ngtcp2_rand_ctx*) { RAND_bytes(out, size); };
    table.get_path_challenge_data = [](ngtcp2_conn*, uint8_t* out, void*) {
      RAND_bytes(out, NGTCP2_PATH_CHALLENGE_DATALEN);
      return 0;
    };
    return table;
  }
};

Connection::Connection(Host& host, const Surroundings& surroundings, const Admission& admission,
                       const Path& path, const Limits& limits, Instant now, std::function<void()> wake)
    : host_(host),
      issuer_(surroundings.issuer),
      memory_(kOwnBytes),
      allocator_(CountingAllocator::table<ngtcp2_mem>(memory_)),
      protection_(surroundings.tls.options().records, surroundings.batch, surroundings.tls_metrics.traffic(),
                  surroundings.metrics),
      handshake_(std::make_unique<tls::QuicHandshake>(static_cast<Transport&>(*this), surroundings.tls,
                                                      surroundings.tls_metrics, WallClock::now(),
                                                      std::move(wake))),
      sender_(surroundings.batch, host),
      now_(now) {
  static const ngtcp2_callbacks kCallbacks = Callbacks::make_table();
  const ConnectionId id = issuer_.new_id();
  const ngtcp2_cid ours = to_native(id);
  const ngtcp2_cid theirs = to_native(admission.client_id);
  const NativePath native_path(path);
  const ngtcp2_settings settings = settings_for(admission, now);
  const ngtcp2_transport_params parameters = parameters_for(admission, limits, issuer_.reset_token(id));
  if (ngtcp2_conn_server_new(&connection_, &theirs, &ours, &native_path, tls::kQuicVersion, &kCallbacks,
                             &settings, &parameters, &allocator_, this) != 0) {
    throw std::bad_alloc();
  }
  host_.add_id(id);
  host_.add_id(admission.retry_id.value_or(admission.original_id));
  if (admission.retry_id) validated_.push_back(path.remote);
}

Connection::~Connection() { ngtcp2_conn_del(connection_); }

void Connection::receive(const Path& path, Bytes datagram, Instant now) {
  if (ending_) return;
  now_ = now;
  const NativePath native_path(path);
  const int error = ngtcp2_conn_read_pkt(connection_, &native_path, nullptr, datagram.data(), datagram.size(),
                                         to_native(now));
  if (error != 0) return end_for(error);
  if (path != path_) follow_path();
}

void Connection::note_validated(const Endpoint& address) {
  std::erase(validated_, address);
  if (validated_.size() == kRememberedAddresses) validated_.erase(validated_.begin());
  validated_.push_back(address);
  follow_path();
}

void Connection::follow_path() {
  const Path path = NativePath::read(*ngtcp2_conn_get_path(connection_));
  if (path == path_ || std::ranges::count(validated_, path.remote) == 0) return;
  path_ = path;
  note_validated(path.remote);
  if (!host_.on_validated(path)) refuse();
}

void Connection::receive_messages(Level level, Bytes messages) {
  // RFC 9001 §4.4 and §6: nothing is left for a client to say in TLS.
  if (!handshake_) {
    violation_ = "a TLS message after the handshake";
    return end(Ending::kViolation, transport_error(NGTCP2_CRYPTO_ERROR | SSL_AD_UNEXPECTED_MESSAGE));
  }
  if (!handshake_->receive(level, messages)) return end_for_handshake();
  if (level == Level::kInitial) {
    has_unread_hello_ = true;
    return;
  }
  // RFC 9000 §8.1: only a client that got our first flight has these keys.
  if (!path_) note_validated(NativePath::read(*ngtcp2_conn_get_path(connection_)).remote);
  // ngtcp2 completes a handshake only while it reads a packet.
  advance_handshake();
}

tls::HandshakeStatus Connection::advance_handshake() {
  has_unread_hello_ = false;
  if (ending_) return tls::HandshakeStatus::kFailed;
  if (!handshake_) return tls::HandshakeStatus::kDone;
  const tls::HandshakeStatus status = handshake_->advance(WallClock::now());
  if (status == tls::HandshakeStatus::kFailed) end_for_handshake();
  if (status == tls::HandshakeStatus::kDone) ngtcp2_conn_tls_handshake_completed(connection_);
  return status;
}

std::optional<std::string> Connection::exchange_parameters(Bytes of_client, crypto::Cipher cipher,
                                                           Bytes secret) {
  if (const int error = ngtcp2_conn_decode_and_set_remote_transport_params(connection_, of_client.data(),
                                                                           of_client.size())) {
    violation_ = ngtcp2_strerror(error);
    end(Ending::kViolation, transport_error(NGTCP2_TRANSPORT_PARAMETER_ERROR));
    return std::nullopt;
  }
  protection_.choose(connection_, cipher, handshake_->session().choice.leaning);
  if (!install_secret(Level::kHandshake, tls::Direction::kOut, secret)) return std::nullopt;
  ngtcp2_transport_params announced = *ngtcp2_conn_get_local_transport_params(connection_);
  announced.active_connection_id_limit = kAnnouncedIds;
  std::array<uint8_t, kLongestParameters> ours;
  const ngtcp2_ssize size = ngtcp2_transport_params_encode(ours.data(), ours.size(), &announced);
  if (size < 0) return std::nullopt;
  return std::string(as_text(Bytes(ours).first(size)));
}

bool Connection::install_secret(Level level, tls::Direction direction, Bytes secret) {
  return protection_.install_keys(connection_, level, direction, secret);
}

bool Connection::send_messages(Level level, Bytes messages) {
  const ngtcp2_encryption_level native = level == Level::kInitial     ? NGTCP2_ENCRYPTION_LEVEL_INITIAL
                                         : level == Level::kHandshake ? NGTCP2_ENCRYPTION_LEVEL_HANDSHAKE
                                                                      : NGTCP2_ENCRYPTION_LEVEL_1RTT;
  return ngtcp2_conn_submit_crypto_data(connection_, native, messages.data(), messages.size()) == 0;
}

void Connection::establish() {
  protection_.count_established();
  const auto handshake = std::move(handshake_);
  application_ = &host_.on_established(std::move(handshake->session()));
}

void Connection::send(Instant now) {
  now_ = now;
  const bool is_due = !ending_ && ngtcp2_conn_get_expiry(connection_) <= to_native(now);
  if (const int error = is_due ? ngtcp2_conn_handle_expiry(connection_, to_native(now)) : 0) end_for(error);
  if (!ending_) {
    if (application_ != nullptr) protection_.update_keys_if_due(connection_, to_native(now));
    if (const int error = sender_.send(connection_, application_, now, is_due)) end_for(error);
  }
  if (error_) write_farewell();
}

void Connection::write_farewell() {
  const ngtcp2_ccerr error = *std::exchange(error_, std::nullopt);
  NativePath path;
  farewell_.resize(kSmallestInitial);
  const ngtcp2_ssize size = ngtcp2_conn_write_connection_close(connection_, &path, nullptr, farewell_.data(),
                                                               farewell_.size(), &error, to_native(now_));
  farewell_.resize(std::max<ngtcp2_ssize>(size, 0));
  if (size > 0) host_.transmit(NativePath::read(path), farewell_, farewell_.size());
}

Instant Connection::deadline() const {
  return std::min(Instant(to_duration(ngtcp2_conn_get_expiry(connection_))), sender_.deadline());
}

void Connection::close(uint64_t error, std::string_view violation) {
  if (ending_) return;
  violation_ = violation;
  end(violation.empty() ? Ending::kClosedByUs : Ending::kViolation,
      ngtcp2_ccerr{.type = NGTCP2_CCERR_TYPE_APPLICATION, .error_code = error});
}

void Connection::refuse() { end(Ending::kClosedByUs, transport_error(NGTCP2_CONNECTION_REFUSED)); }

void Connection::end(Ending ending, const std::optional<ngtcp2_ccerr>& error) {
  if (ending_) return;
  ending_ = ending;
  error_ = error;
}

void Connection::end_for(int library_error) {
  if (ending_) return;
  switch (library_error) {
    case NGTCP2_ERR_RETRY: return end(Ending::kNeedsRetry);
    case NGTCP2_ERR_DROP_CONN: return end(Ending::kNotQuic);
    case NGTCP2_ERR_IDLE_CLOSE: return end(Ending::kSilence);
    case NGTCP2_ERR_DRAINING: {
      // RFC 9001 §4.8: that is how a client says, for one, that it does not trust the certificate.
      const ngtcp2_ccerr& error = *ngtcp2_conn_get_ccerr(connection_);
      if (handshake_ && error.type == NGTCP2_CCERR_TYPE_TRANSPORT &&
          (error.error_code & ~0xffULL) == NGTCP2_CRYPTO_ERROR)
        handshake_->fail(tls::Refusal::from_alert(static_cast<uint8_t>(error.error_code)));
      return end(Ending::kClosedByPeer);
    }
    default: break;
  }
  violation_ = ngtcp2_strerror(library_error);
  if (handshake_) {
    handshake_->fail({tls::Failure::kProtocolError, std::string(violation_)});
  } else {
    protection_.count_failure();
  }
  end(Ending::kViolation, transport_error(ngtcp2_err_infer_quic_transport_error_code(library_error)));
}

void Connection::end_for_handshake() {
  end(Ending::kHandshakeFailed, transport_error(NGTCP2_CRYPTO_ERROR | handshake_->alert()));
}

void Connection::keep_alive(bool on) {
  Duration interval = kLongestKeepAlive;
  for (const ngtcp2_transport_params* side : {ngtcp2_conn_get_local_transport_params(connection_),
                                              ngtcp2_conn_get_remote_transport_params(connection_)}) {
    if (side->max_idle_timeout != 0) interval = std::min(interval, to_duration(side->max_idle_timeout) / 2);
  }
  ngtcp2_conn_set_keep_alive_timeout(connection_,
                                     on ? to_native(std::max(interval, kShortestKeepAlive)) : UINT64_MAX);
}

std::optional<int64_t> Connection::open_one_way_stream() {
  int64_t stream = -1;
  return ngtcp2_conn_open_uni_stream(connection_, &stream, nullptr) == 0 ? std::optional(stream)
                                                                         : std::nullopt;
}

void Connection::allow_another_stream() { ngtcp2_conn_extend_max_streams_bidi(connection_, 1); }

void Connection::extend_window(int64_t stream, size_t bytes) {
  if (const int error = ngtcp2_conn_extend_max_stream_offset(connection_, stream, bytes)) end_for(error);
}

void Connection::stop_reading(int64_t stream, uint64_t error) {
  if (const int failure = ngtcp2_conn_shutdown_stream_read(connection_, 0, stream, error)) end_for(failure);
}

void Connection::stop_writing(int64_t stream, uint64_t error) {
  if (const int failure = ngtcp2_conn_shutdown_stream_write(connection_, 0, stream, error)) end_for(failure);
}

uint64_t Connection::credit(int64_t stream) const {
  return ngtcp2_conn_get_max_stream_data_left(connection_, stream);
}

uint64_t Connection::send_window() const {
  return std::min(info_of(connection_).cwnd, ngtcp2_conn_get_max_data_left(connection_));
}

}  // namespace twostep::quic
