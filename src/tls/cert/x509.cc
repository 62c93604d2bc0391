#include "tls/cert/x509.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <ctime>

#include <openssl/err.h>
#include <openssl/mem.h>
#include <openssl/x509v3.h>

#include "base/host_map.h"
#include "base/text.h"

namespace twostep::tls {
namespace {

/// The most specific first, which is the reverse of their order in the name.
std::vector<std::string> common_names(X509_NAME* name) {
  std::vector<std::string> names;
  for (int index = -1; (index = X509_NAME_get_index_by_NID(name, NID_commonName, index)) >= 0;) {
    uint8_t* utf8 = nullptr;
    const int size = ASN1_STRING_to_UTF8(&utf8, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, index)));
    const bssl::UniquePtr<uint8_t> owner(utf8);
    names.emplace_back(as_text({utf8, static_cast<size_t>(std::max(size, 0))}));
  }
  std::ranges::reverse(names);
  return names;
}

/// An earlier common name may be one more host, but one without a dot is a container such as "Users".
std::vector<std::string> hosts_in_subject(X509* certificate) {
  std::vector<std::string> hosts;
  for (const std::string& name : common_names(X509_get_subject_name(certificate))) {
    if (hosts.empty() || name.find('.') != std::string::npos) hosts.push_back(canonical_host(name));
  }
  return hosts;
}

std::string address_text(std::string_view raw) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (raw.size() == 4 || raw.size() == 16) {
    inet_ntop(raw.size() == 4 ? AF_INET : AF_INET6, raw.data(), text.data(), text.size());
  }
  return text.data();
}

/// Names reach terminals and metrics, so one that no host could have is dropped.
bool is_printable_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) { return c > ' ' && c < 0x7f; });
}

}  // namespace

Date to_date(const ASN1_TIME* time) {
  const bssl::UniquePtr<ASN1_TIME> epoch(ASN1_TIME_set(nullptr, 0));
  int days = 0;
  int seconds = 0;
  if (time == nullptr || !ASN1_TIME_diff(&days, &seconds, epoch.get(), time)) return {};
  return Date(std::chrono::days(days) + std::chrono::seconds(seconds));
}

bool get_date(CBS* input, unsigned tag, Date& date) {
  CBS element;
  if (!CBS_get_asn1_element(input, &element, tag)) return false;
  const uint8_t* cursor = CBS_data(&element);
  const bssl::UniquePtr<ASN1_TIME> time(
      d2i_ASN1_TIME(nullptr, &cursor, static_cast<long>(CBS_len(&element))));
  date = to_date(time.get());
  return time != nullptr;
}

std::string format_date(Date date) {
  const time_t seconds = date.time_since_epoch().count();
  tm fields{};
  gmtime_r(&seconds, &fields);
  std::array<char, 32> text{};
  return {text.data(), strftime(text.data(), text.size(), "%F %R UTC", &fields)};
}

Bytes bytes_of(X509_NAME* name) {
  const uint8_t* der = nullptr;
  size_t size = 0;
  return X509_NAME_get0_der(name, &der, &size) ? Bytes(der, size) : Bytes();
}

std::string_view text_of(const ASN1_STRING* string) {
  return as_text({ASN1_STRING_get0_data(string), static_cast<size_t>(ASN1_STRING_length(string))});
}

X509Ptr parse_certificate(Bytes der) {
  const uint8_t* cursor = der.data();
  X509Ptr certificate(d2i_X509_AUX(nullptr, &cursor, static_cast<long>(der.size())));
  ERR_clear_error();
  return certificate;
}

bssl::UniquePtr<CRYPTO_BUFFER> encode_certificate(X509* certificate) {
  uint8_t* der = nullptr;
  const int size = i2d_X509(certificate, &der);
  const bssl::UniquePtr<uint8_t> owner(der);
  return bssl::UniquePtr<CRYPTO_BUFFER>(CRYPTO_BUFFER_new(der, std::max(size, 0), nullptr));
}

bool is_valid_at(const X509* certificate, Date date) {
  return to_date(X509_get0_notBefore(certificate)) <= date &&
         date <= to_date(X509_get0_notAfter(certificate));
}

bool is_root(X509* certificate) {
  if (X509_NAME_cmp(X509_get_subject_name(certificate), X509_get_issuer_name(certificate)) != 0) return false;
  const ASN1_OCTET_STRING* own = X509_get0_subject_key_id(certificate);
  const ASN1_OCTET_STRING* signer = X509_get0_authority_key_id(certificate);
  return own == nullptr || signer == nullptr || text_of(own) == text_of(signer);
}

Bytes public_key_bits(const X509* certificate) {
  return as_bytes(text_of(X509_get0_pubkey_bitstr(certificate)));
}

KeyAlgorithm key_algorithm(X509* certificate) {
  X509_ALGOR* algorithm = nullptr;
  X509_PUBKEY_get0_param(nullptr, nullptr, nullptr, &algorithm, X509_get_X509_PUBKEY(certificate));
  const ASN1_OBJECT* oid = nullptr;
  int parameter_type = V_ASN1_UNDEF;
  X509_ALGOR_get0(&oid, &parameter_type, nullptr, algorithm);
  if (OBJ_obj2nid(oid) == NID_rsassaPss) return KeyAlgorithm::kRsaPss;
  const bool is_ec = OBJ_obj2nid(oid) == NID_X9_62_id_ecPublicKey;
  return is_ec && parameter_type == V_ASN1_SEQUENCE ? KeyAlgorithm::kExplicitCurve : KeyAlgorithm::kOther;
}

std::string common_name(X509_NAME* name) {
  const std::vector<std::string> names = common_names(name);
  return names.empty() ? std::string() : names.front();
}

std::string plain_name(X509_NAME* name) {
  if (std::string common = common_name(name); !common.empty()) return common;
  std::array<char, 256> line{};
  X509_NAME_oneline(name, line.data(), line.size());
  return line.data();
}

std::string distinguished_name(X509_NAME* name) {
  const bssl::UniquePtr<BIO> bio(BIO_new(BIO_s_mem()));
  const uint8_t* data = nullptr;
  size_t size = 0;
  if (X509_NAME_print_ex(bio.get(), name, /*indent=*/0, XN_FLAG_RFC2253) >= 0)
    BIO_mem_contents(bio.get(), &data, &size);
  return std::string(as_text({data, size}));
}

std::string display_name(X509_NAME* name) { return quote(plain_name(name)); }

std::vector<std::string> subject_names(X509* certificate) {
  const bssl::UniquePtr<GENERAL_NAMES> alternatives(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  std::vector<std::string> names;
  for (const GENERAL_NAME* name : alternatives.get()) {
    if (name->type == GEN_DNS) names.push_back(canonical_host(text_of(name->d.dNSName)));
    if (name->type == GEN_IPADD) names.push_back(address_text(text_of(name->d.iPAddress)));
  }
  if (names.empty()) names = hosts_in_subject(certificate);
  std::erase_if(names, [](const std::string& name) { return !is_printable_name(name); });
  return names;
}

std::string responder_url(X509* certificate) {
  const bssl::UniquePtr<AUTHORITY_INFO_ACCESS> entries(
      static_cast<AUTHORITY_INFO_ACCESS*>(X509_get_ext_d2i(certificate, NID_info_access, nullptr, nullptr)));
  // Responses are signed, so plain HTTP is the usual way, and needs nobody's trust.
  for (const std::string_view scheme : {"http://", "https://"}) {
    for (const ACCESS_DESCRIPTION* entry : entries.get()) {
      if (OBJ_obj2nid(entry->method) != NID_ad_OCSP || entry->location->type != GEN_URI) continue;
      const std::string_view url = text_of(entry->location->d.uniformResourceIdentifier);
      if (is_printable_name(url) && starts_with_ignoring_case(url, scheme)) return std::string(url);
    }
  }
  return {};
}

}  // namespace twostep::tls
