#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tls/cert/file_role.h"

// The ends of messages about files that cannot be used: a command to paste into a shell, and what to do with
// its result. No command changes the file that it is given, or leaves a key where others can read it.
// tests/e2e/test_remedies.py runs them.
namespace twostep::tls::remedy {

inline constexpr std::string_view kNewKey =
    "have the certificate reissued for a new key, made with `openssl genpkey -algorithm EC -pkeyopt "
    "ec_paramgen_curve:P-256 -out new.key`";

enum class Encoding : uint8_t { kDer, kPem };
enum class Secrecy : uint8_t { kPublic, kSecret };

std::string reencrypt_key(std::string_view path);
std::string convert_openssh_key(std::string_view path);
std::string name_the_curve(std::string_view key_path);
std::string unpack_pkcs12(std::string_view path, Encoding encoding, FileRole role);
std::string convert_java_keystore(std::string_view path, FileRole role);
/// For a file that was encoded `layers` times over.
std::string decode_base64(std::string_view path, int layers, Secrecy secrecy);

}  // namespace twostep::tls::remedy
