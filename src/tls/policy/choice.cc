#include "tls/policy/choice.h"

namespace twostep::tls {

std::string_view name(Reason reason) {
  constexpr std::string_view kNames[kReasonCount] = {
      "client_prefers_aes",  "client_prefers_chacha", "operator_rule",   "server_lacks_aes",
      "client_lacks_chacha", "server_order",          "no_shared_cipher"};
  return kNames[static_cast<size_t>(reason)];
}

}  // namespace twostep::tls
