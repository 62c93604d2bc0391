#include "tls/cert/crl_file.h"

#include <algorithm>
#include <string>
#include <utility>

#include "tls/cert/pem.h"
#include "tls/cert/remedy.h"

namespace twostep::tls {
namespace {

/// What a file holds that is, or is meant to be, a list or a certificate. A damaged one may be empty.
using DerItems = std::vector<std::string>;

DerItems items_in_pem(const std::vector<PemBlock>& blocks) {
  DerItems items;
  for (const PemBlock& block : blocks) {
    if (block.label.ends_with("CRL") || block.label.ends_with("CERTIFICATE"))
      items.push_back(block.decode().value_or(""));
  }
  return items;
}

DerItems items_in_der(std::string_view rest) {
  if (!rest.starts_with('\x30')) return {};  // The tag of a SEQUENCE.
  DerItems items;
  while (!rest.empty()) {
    CBS input, element;
    CBS_init(&input, as_bytes(rest).data(), rest.size());
    const size_t size =
        CBS_get_asn1_element(&input, &element, CBS_ASN1_SEQUENCE) ? CBS_len(&element) : rest.size();
    items.emplace_back(rest.substr(0, size));
    rest.remove_prefix(std::min(rest.find_first_not_of("\r\n", size), rest.size()));
  }
  return items;
}

DerItems items_in(std::string_view contents, const PemFile& pem) {
  return pem.blocks.empty() ? items_in_der(contents) : items_in_pem(pem.blocks);
}

bool holds_list_in_base64(std::string_view contents) {
  const std::string decoded = decode_loose_base64(contents);
  const DerItems items = items_in(decoded, split_pem(decoded));
  return !items.empty() && Crl::parse(items.front());
}

}  // namespace

Result<std::vector<CrlPtr>> parse_crl_file(std::string_view contents, std::string_view path) {
  const PemFile pem = split_pem(contents);
  if (pem.damaged_line != 0) {
    return fail("the PEM block at line {} of {} is damaged or cut short; copy the file again",
                pem.damaged_line, path);
  }
  DerItems items = items_in(contents, pem);
  std::vector<CrlPtr> lists;
  for (std::string& der : items) {
    if (parse_certificate(as_bytes(der)) != nullptr) continue;
    Result<CrlPtr> list = Crl::parse(std::move(der));
    if (!list) return fail("a list in {} {}", path, list.error());
    lists.push_back(*std::move(list));
  }
  if (!lists.empty()) return lists;
  if (items.empty() && holds_list_in_base64(contents)) {
    return fail("{} seems to hold a revocation list in Base64; {}", path,
                remedy::decode_base64(path, 1, remedy::Secrecy::kPublic));
  }
  return fail(
      "{} holds {}no revocation list; name the authority's list in PEM or DER, such as `openssl ca -gencrl` "
      "makes even if nothing is revoked",
      path, items.empty() ? "" : "a certificate but ");
}

}  // namespace twostep::tls
