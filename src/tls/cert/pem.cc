#include "tls/cert/pem.h"

#include <algorithm>
#include <iterator>

#include <fmt/core.h>
#include <openssl/base64.h>

#include "base/bytes.h"
#include "base/text.h"

namespace twostep::tls {
namespace {

constexpr std::string_view kBegin = "-----BEGIN ";
constexpr std::string_view kDashes = "-----";
constexpr std::string_view kLineEnds = "\r\n";

/// Whether the last line of `before` is a comment.
bool ends_in_comment(std::string_view before) {
  return trim(before.substr(before.find_last_of(kLineEnds) + 1)).starts_with('#');
}

void add_body(PemBlock& block, std::string_view body) {
  while (!body.empty()) {
    const std::string_view line = body.substr(0, body.find_first_of(kLineEnds));
    body.remove_prefix(std::min(line.size() + 1, body.size()));
    if (line.find(':') != std::string_view::npos) {
      block.headers.append(trim(line)).push_back('\n');
    } else {
      std::ranges::copy_if(line, std::back_inserter(block.base64), [](char c) { return c > ' '; });
    }
  }
}

/// Takes a block from `rest`, which starts at its label.
PemBlock take_block(std::string_view& rest) {
  const auto take_until_dashes = [&rest] {
    const std::string_view taken = rest.substr(0, rest.find(kDashes));
    rest.remove_prefix(taken.size());
    return taken;
  };
  PemBlock block{.label = std::string(take_until_dashes())};
  if (rest.empty()) return block;
  rest.remove_prefix(kDashes.size());
  add_body(block, take_until_dashes());
  block.complete = rest.starts_with(fmt::format("-----END {}-----", block.label));
  return block;
}

}  // namespace

std::string only_ascii(std::string_view contents) {
  std::string text;
  std::ranges::copy_if(contents, std::back_inserter(text), [](uint8_t c) { return c != 0 && c < 0x80; });
  return text;
}

std::optional<std::string> PemBlock::decode() const {
  std::string der(base64.size(), '\0');
  size_t size = 0;
  if (!complete || !EVP_DecodeBase64(reinterpret_cast<uint8_t*>(der.data()), &size, der.size(),
                                     as_bytes(base64).data(), base64.size())) {
    return std::nullopt;
  }
  der.resize(size);
  return der;
}

std::string PemBlock::to_text() const {
  constexpr size_t kLineLength = 64;
  std::string text = fmt::format("-----BEGIN {}-----\n{}{}", label, headers, headers.empty() ? "" : "\n");
  for (size_t at = 0; at < base64.size(); at += kLineLength)
    text.append(base64, at, kLineLength).push_back('\n');
  return text + fmt::format("-----END {}-----\n", label);
}

std::vector<PemBlock> split_pem(std::string_view contents) {
  const std::string text = only_ascii(contents);
  std::string_view rest = text;
  std::vector<PemBlock> blocks;
  for (size_t at = rest.find(kBegin); at != std::string_view::npos; at = rest.find(kBegin)) {
    const bool commented_out = ends_in_comment(rest.substr(0, at));
    rest.remove_prefix(at + kBegin.size());
    if (!commented_out) blocks.push_back(take_block(rest));
  }
  return blocks;
}

}  // namespace twostep::tls
