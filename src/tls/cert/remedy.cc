#include "tls/cert/remedy.h"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

namespace twostep::tls::remedy {
namespace {

/// `path` and `suffix` as one word of a shell command.
std::string shell_word(std::string_view path, std::string_view suffix = "") {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/._-+,:@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (std::ranges::all_of(path, is_plain)) return fmt::format("{}{}", path, suffix);
  std::string escaped;
  for (const char c : path) {
    if (c == '\'') escaped += R"('\')";
    escaped += c;
  }
  return fmt::format("'{}{}'", escaped, suffix);
}

std::string replace_file(std::string_view verb, std::string_view command) {
  return fmt::format("{} with `{}` and use the result in its place", verb, command);
}

}  // namespace

std::string reencrypt_key(std::string_view path) {
  // OpenSSL 3 reads DES, RC2 and Blowfish only with its legacy provider.
  return fmt::format(
      "convert it with `openssl pkcs8 -topk8 -provider default -provider legacy -v2 aes-256-cbc -v2prf "
      "hmacWithSHA256 -in {} -out {}`, keeping the passphrase, and name the result as key",
      shell_word(path), shell_word(path, ".p8"));
}

std::string convert_openssh_key(std::string_view path) {
  return replace_file("convert it", fmt::format("install -m 600 {0} {1} && ssh-keygen -p -m PKCS8 -f {1}",
                                                shell_word(path), shell_word(path, ".p8")));
}

std::string name_the_curve(std::string_view key_path) {
  return fmt::format(
      "convert the key with `openssl ec -param_enc named_curve -in {} -out {}` and have the certificate "
      "reissued for the result",
      shell_word(key_path), shell_word(key_path, ".named"));
}

std::string unpack_pkcs12(std::string_view path, Encoding encoding, FileRole role) {
  // `openssl pkcs12` reads no PEM.
  const std::string reader = encoding == Encoding::kPem
                                 ? fmt::format("openssl base64 -d -in {} | openssl pkcs12", shell_word(path))
                                 : fmt::format("openssl pkcs12 -in {}", shell_word(path));
  const std::string result = shell_word(path, ".pem");
  if (role == FileRole::kAuthorities) {
    return replace_file("extract its certificates",
                        fmt::format("{} -legacy -nokeys -out {}", reader, result));
  }
  return replace_file("convert it", fmt::format("{} -legacy -nodes -out {}", reader, result));
}

std::string convert_java_keystore(std::string_view path, FileRole role) {
  if (role == FileRole::kAuthorities) {
    return replace_file("extract its certificates", fmt::format("keytool -list -rfc -keystore {} > {}",
                                                                shell_word(path), shell_word(path, ".pem")));
  }
  return fmt::format(
      "convert it with `(umask 077; keytool -importkeystore -srckeystore {} -deststoretype pkcs12 "
      "-destkeystore {})` and name the result as cert, with a passphrase_file",
      shell_word(path), shell_word(path, ".p12"));
}

std::string decode_base64(std::string_view path, int layers, Secrecy secrecy) {
  std::string command = "base64 -di " + shell_word(path);
  for (int layer = 1; layer < layers; ++layer) command += " | base64 -di";
  command += " > " + shell_word(path, ".decoded");
  return replace_file("decode it",
                      secrecy == Secrecy::kSecret ? fmt::format("(umask 077; {})", command) : command);
}

}  // namespace twostep::tls::remedy
