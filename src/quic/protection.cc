#include "quic/protection.h"

namespace twostep::quic {
namespace {

crypto::AeadKey* key_in(const ngtcp2_crypto_aead_ctx* context) {
  return static_cast<crypto::AeadKey*>(context->native_handle);
}

crypto::HeaderKey* key_in(const ngtcp2_crypto_cipher_ctx* context) {
  return static_cast<crypto::HeaderKey*>(context->native_handle);
}

/// The protection to which an application packet belongs; null for a packet with a long header.
Protection* owner_of(const ngtcp2_crypto_aead* aead, const uint8_t* header) {
  constexpr uint8_t kLongHeaderBit = 0x80;
  return (header[0] & kLongHeaderBit) == 0 ? static_cast<Protection*>(aead->native_handle) : nullptr;
}

/// Null until the cipher is chosen.
Protection* owner_of(ngtcp2_conn* connection) {
  return static_cast<Protection*>(ngtcp2_conn_get_crypto_ctx(connection)->aead.native_handle);
}

}  // namespace

PacketKeys::PacketKeys(const tls::PacketCipher& cipher, Bytes secret)
    : packet{cipher.packet_key(secret).release()},
      header{cipher.header_key(secret).release()},
      iv(tls::packet_iv(secret)) {}

PacketKeys::~PacketKeys() {
  delete key_in(&packet);
  delete key_in(&header);
}

bool PacketKeys::release_unless(int error) {
  if (error == 0) packet.native_handle = header.native_handle = nullptr;
  return error == 0;
}

struct Protection::Callbacks {
  static int decrypt(uint8_t* out, const ngtcp2_crypto_aead* aead, const ngtcp2_crypto_aead_ctx* context,
                     const uint8_t* sealed, size_t size, const uint8_t* nonce, size_t, const uint8_t* header,
                     size_t header_size) {
    if (size < crypto::kTagSize) return NGTCP2_ERR_DECRYPT;
    const Protection* self = owner_of(aead, header);
    const tls::RecordTimer timer(self != nullptr ? self->traffic_ : nullptr, tls::Direction::kIn);
    const MutableBytes payload(out, size - crypto::kTagSize);
    if (!key_in(context)->open(crypto::Nonce(nonce, crypto::kNonceSize), {header, header_size},
                               {sealed, size}, payload))
      return NGTCP2_ERR_DECRYPT;
    timer.count(tls::Content{payload});
    if (self != nullptr) self->metrics_.of(self->cipher_->cipher()).packets_in.add();
    return 0;
  }

  static int update_key(ngtcp2_conn* connection, uint8_t* in_secret, uint8_t* out_secret,
                        ngtcp2_crypto_aead_ctx* in_key, uint8_t* in_iv, ngtcp2_crypto_aead_ctx* out_key,
                        uint8_t* out_iv, const uint8_t* old_in_secret, const uint8_t* old_out_secret,
                        size_t size, void*) {
    const auto derive = [&](const uint8_t* old_secret, uint8_t* secret, ngtcp2_crypto_aead_ctx* key,
                            uint8_t* iv) {
      tls::next_packet_secret({old_secret, size}, {secret, size});
      key->native_handle = owner_of(connection)->cipher_->packet_key({secret, size}).release();
      std::ranges::copy(tls::packet_iv({secret, size}), iv);
    };
    derive(old_in_secret, in_secret, in_key, in_iv);
    derive(old_out_secret, out_secret, out_key, out_iv);
    return 0;
  }

  static void delete_packet_key(ngtcp2_conn* connection, ngtcp2_crypto_aead_ctx* context, void*) {
    // A key update can come in the middle of a batch.
    if (Protection* self = owner_of(connection)) self->batch_.protect();
    delete key_in(context);
  }

  static void delete_header_key(ngtcp2_conn*, ngtcp2_crypto_cipher_ctx* context, void*) {
    delete key_in(context);
  }
};

void Protection::fill(ngtcp2_callbacks& callbacks) {
  callbacks.encrypt = encrypt;
  callbacks.decrypt = Callbacks::decrypt;
  callbacks.hp_mask = mask;
  callbacks.update_key = Callbacks::update_key;
  callbacks.delete_crypto_aead_ctx = Callbacks::delete_packet_key;
  callbacks.delete_crypto_cipher_ctx = Callbacks::delete_header_key;
}

int Protection::encrypt(uint8_t* out, const ngtcp2_crypto_aead* aead, const ngtcp2_crypto_aead_ctx* context,
                        const uint8_t* plaintext, size_t size, const uint8_t* nonce_bytes, size_t,
                        const uint8_t* header, size_t header_size) {
  const crypto::AeadKey& key = *key_in(context);
  const crypto::Nonce nonce(nonce_bytes, crypto::kNonceSize);
  Protection* self = owner_of(aead, header);
  if (self != nullptr) self->note_sealing(key);
  // ngtcp2 builds a packet where it will be sent from, but does not promise to.
  if (self != nullptr && out == plaintext && out == header + header_size &&
      self->batch_.has_in_room(header)) {
    self->batch_.defer_seal(key, nonce, header_size, {out, size}, self->traffic_);
  } else {
    key.seal(nonce, {header, header_size}, {plaintext, size}, {out, size + crypto::kTagSize});
  }
  return 0;
}

int Protection::mask(uint8_t* out, const ngtcp2_crypto_cipher* cipher,
                     const ngtcp2_crypto_cipher_ctx* context, const uint8_t* sample) {
  auto* self = static_cast<Protection*>(cipher->native_handle);
  crypto::Mask mask{};  // Zeros leave the header to the batch.
  if (self != nullptr && self->batch_.awaits_mask()) {
    self->batch_.defer_mask(*key_in(context), sample);
  } else {
    mask = key_in(context)->mask(crypto::Sample(sample, crypto::kSampleSize));
  }
  std::ranges::copy(mask, out);
  return 0;
}

Protection::~Protection() {
  if (established_) traffic_->connections.add(-1);
}

bool Protection::install_initial_keys(ngtcp2_conn* connection, Bytes id) const {
  const auto cipher = tls::PacketCipher::initial(options_);
  const tls::InitialSecrets secrets(id);
  PacketKeys in(cipher, secrets.client);
  PacketKeys out(cipher, secrets.server);
  ngtcp2_conn_set_initial_crypto_ctx(connection, &kPlain);
  const int error =
      ngtcp2_conn_install_initial_key(connection, &in.packet, in.iv.data(), &in.header, &out.packet,
                                      out.iv.data(), &out.header, crypto::kNonceSize);
  return in.release_unless(error) && out.release_unless(error);
}

void Protection::choose(ngtcp2_conn* connection, crypto::Cipher cipher, tls::Family leaning) {
  cipher_.emplace(cipher, options_);
  traffic_ = &all_traffic_.of(cipher, leaning);
  const ngtcp2_crypto_ctx context{.aead = {this, crypto::kTagSize},
                                  .hp = {this},
                                  .max_encryption = cipher_->confidentiality_limit(),
                                  .max_decryption_failure = cipher_->integrity_limit()};
  ngtcp2_conn_set_crypto_ctx(connection, &context);
}

bool Protection::install_keys(ngtcp2_conn* connection, tls::QuicHandshake::Level level,
                              tls::Direction direction, Bytes secret) const {
  if (!cipher_) return false;
  PacketKeys keys(*cipher_, secret);
  const bool in = direction == tls::Direction::kIn;
  if (level == tls::QuicHandshake::Level::kHandshake) {
    const auto install = in ? ngtcp2_conn_install_rx_handshake_key : ngtcp2_conn_install_tx_handshake_key;
    return keys.release_unless(
        install(connection, &keys.packet, keys.iv.data(), keys.iv.size(), &keys.header));
  }
  const auto install = in ? ngtcp2_conn_install_rx_key : ngtcp2_conn_install_tx_key;
  return keys.release_unless(install(connection, secret.data(), secret.size(), &keys.packet, keys.iv.data(),
                                     keys.iv.size(), &keys.header));
}

void Protection::count_established() {
  established_ = true;
  traffic_->connections.add(1);
  all_traffic_.count_connection(options_.engine);
  metrics_.of(cipher_->cipher()).handshakes.add();
}

void Protection::note_sealing(const crypto::AeadKey& key) {
  if (&key != sealing_key_) {
    if (sealing_key_ != nullptr) metrics_.count_key_update();
    sealing_key_ = &key;
    sealed_ = 0;
  }
  ++sealed_;
  metrics_.of(cipher_->cipher()).packets_out.add();
}

void Protection::update_keys_if_due(ngtcp2_conn* connection, ngtcp2_tstamp now) {
  // An update has to wait for a few round trips after the last, so it begins well short of the limit.
  if (sealed_ < std::min(options_.records_per_key, cipher_->confidentiality_limit() / 2)) return;
  if (ngtcp2_conn_initiate_key_update(connection, now) == 0) traffic_->spent_keys.add();
}

}  // namespace twostep::quic
