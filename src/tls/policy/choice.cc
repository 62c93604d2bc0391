#include "tls/policy/choice.h"

#include <utility>

namespace twostep::tls {
namespace {

// In the order of `Reason`.
constexpr std::pair<std::string_view, std::string_view> kWords[kReasonCount] = {
    {"client_prefers_aes", "the policy likes both families equally, and the client lists AES-GCM first"},
    {"client_prefers_chacha",
     "the policy likes both families equally, and the client lists ChaCha20-Poly1305 first"},
    {"server_lacks_aes", "this server's CPU has no AES instructions"},
    {"client_lacks_chacha", "the client leans to ChaCha20-Poly1305 but knows only its obsolete draft"},
    {"server_order", "the best group that the client can use left no choice of family"},
    {"no_shared_cipher", "no suite is usable"},
};

}  // namespace

std::string_view name(Reason reason) { return kWords[static_cast<size_t>(reason)].first; }

std::string_view describe(Reason reason) { return kWords[static_cast<size_t>(reason)].second; }

}  // namespace twostep::tls
