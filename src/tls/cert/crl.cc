#include "tls/cert/crl.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/mem.h>
#include <openssl/obj.h>
#include <openssl/sha.h>
#include <openssl/x509v3.h>

namespace twostep::tls {
namespace {

constexpr std::string_view kDamagedList = "is damaged or cut short; copy the file again";
constexpr std::string_view kIndirectList =
    "is an indirect list, which speaks for other authorities; use each authority's own list";

/// Only authorities with the list's own name are ever tried, so this is ample.
constexpr size_t kMaxRememberedKeys = 64;

/// The contents of an INTEGER without leading zeros, on which authorities have not always agreed.
std::string_view magnitude(Bytes integer) {
  const std::string_view digits = as_text(integer);
  return digits.substr(std::min(digits.find_first_not_of('\0'), digits.size()));
}

std::string serial_of(const X509* certificate) {
  uint8_t* der = nullptr;
  const int size = i2d_ASN1_INTEGER(X509_get0_serialNumber(certificate), &der);
  const bssl::UniquePtr<uint8_t> owner(der);
  CBS input, integer;
  CBS_init(&input, der, std::max(size, 0));
  return CBS_get_asn1(&input, &integer, CBS_ASN1_INTEGER) ? std::string(magnitude(bytes_of(integer))) : "";
}

/// RFC 5280 §4.1: the tag of the Time at the front of `input`; 0 if there is none.
unsigned time_tag(const CBS& input) {
  for (const unsigned tag : {CBS_ASN1_UTCTIME, CBS_ASN1_GENERALIZEDTIME}) {
    if (CBS_peek_asn1_tag(&input, tag)) return tag;
  }
  return 0;
}

/// RFC 5280 §4.1.
struct CrlExtension {
  static std::optional<CrlExtension> take(CBS* extensions) {
    CrlExtension taken{};
    CBS fields;
    if (!CBS_get_asn1(extensions, &fields, CBS_ASN1_SEQUENCE) ||
        !CBS_get_asn1(&fields, &taken.oid, CBS_ASN1_OBJECT) ||
        (CBS_peek_asn1_tag(&fields, CBS_ASN1_BOOLEAN) && !CBS_get_asn1_bool(&fields, &taken.critical)) ||
        !CBS_get_asn1(&fields, &taken.value, CBS_ASN1_OCTETSTRING)) {
      return std::nullopt;
    }
    return taken;
  }

  /// RFC 5280 §5.2 and §5.3: a list with a critical extension that is not understood must not be used.
  Result<> pass_over() const {
    if (critical == 0) return {};
    const bssl::UniquePtr<char> name(CBS_asn1_oid_to_text(&oid));
    return fail("has the unknown critical extension {}; have the authority issue it without",
                name != nullptr ? name.get() : "that is malformed");
  }

  CBS oid;
  int critical;
  CBS value;
};

/// The contents of the field `[number] IMPLICIT` in the SEQUENCE `value`; empty if it has none.
Bytes implicit_field(CBS value, unsigned number) {
  CBS fields, field;
  unsigned tag = 0;
  if (!CBS_get_asn1(&value, &fields, CBS_ASN1_SEQUENCE)) return {};
  while (CBS_get_any_asn1(&fields, &field, &tag)) {
    if (tag == (CBS_ASN1_CONTEXT_SPECIFIC | number)) return bytes_of(field);
  }
  return {};
}

/// RFC 5280 §5.3. The reason does not matter: a certificate on hold is refused like any other.
Result<> check_entry_extensions(CBS extensions) {
  while (CBS_len(&extensions) != 0) {
    const std::optional<CrlExtension> extension = CrlExtension::take(&extensions);
    if (!extension) return fail(kDamagedList);
    const int kind = OBJ_cbs2nid(&extension->oid);
    if (kind == NID_certificate_issuer) return fail(kIndirectList);
    if (kind == NID_crl_reason || kind == NID_invalidity_date) continue;
    if (Result<> passed = extension->pass_over(); !passed) return passed;
  }
  return {};
}

Crl::Digest digest_of_entries(X509_NAME* issuer, const std::vector<std::string_view>& serials) {
  SHA256_CTX hash;
  SHA256_Init(&hash);
  SHA256_Update(&hash, bytes_of(issuer).data(), bytes_of(issuer).size());
  for (const std::string_view serial : serials) {
    const auto size = static_cast<uint8_t>(serial.size());
    SHA256_Update(&hash, &size, sizeof size);
    SHA256_Update(&hash, serial.data(), serial.size());
  }
  Crl::Digest digest;
  SHA256_Final(digest.data(), &hash);
  return digest;
}

}  // namespace

Result<CrlPtr> Crl::parse(std::string der) {
  auto list = std::make_shared<Crl>();
  list->der_ = std::move(der);
  const Result<> read = list->read();
  ERR_clear_error();
  if (!read) return tl::unexpected(read.error());
  std::ranges::sort(list->serials_);
  list->digest_ = digest_of_entries(list->issuer(), list->serials_);
  return list;
}

// RFC 5280 §5.1.
Result<> Crl::read() {
  CBS input, outer, fields, ignored, name;
  CBS_init(&input, as_bytes(der_).data(), der_.size());
  if (!CBS_get_asn1(&input, &outer, CBS_ASN1_SEQUENCE) || CBS_len(&input) != 0) return fail(kDamagedList);
  const std::optional<SignedData> body = SignedData::take(&outer);
  if (!body) return fail(kDamagedList);
  signed_ = *body;

  CBS data = signed_.data;
  if (!CBS_get_asn1(&data, &fields, CBS_ASN1_SEQUENCE) ||
      !CBS_get_optional_asn1(&fields, &ignored, nullptr, CBS_ASN1_INTEGER) ||  // version
      !CBS_get_asn1(&fields, &ignored, CBS_ASN1_SEQUENCE) ||                   // signature
      !CBS_get_asn1_element(&fields, &name, CBS_ASN1_SEQUENCE) ||
      !get_date(&fields, time_tag(fields), this_update_) ||
      (time_tag(fields) != 0 && !get_date(&fields, time_tag(fields), next_update_.emplace()))) {
    return fail(kDamagedList);
  }
  const uint8_t* cursor = CBS_data(&name);
  issuer_.reset(d2i_X509_NAME(nullptr, &cursor, static_cast<long>(CBS_len(&name))));

  CBS entries{}, tagged{}, extensions{};
  if (issuer_ == nullptr || !CBS_get_optional_asn1(&fields, &entries, nullptr, CBS_ASN1_SEQUENCE) ||
      !CBS_get_optional_asn1(&fields, &tagged, nullptr, explicit_tag(0)) ||
      !CBS_get_optional_asn1(&tagged, &extensions, nullptr, CBS_ASN1_SEQUENCE) || CBS_len(&tagged) != 0 ||
      CBS_len(&fields) != 0) {
    return fail(kDamagedList);
  }
  return read_extensions(extensions).and_then([&] { return read_entries(entries); });
}

Result<> Crl::read_entries(CBS entries) {
  while (CBS_len(&entries) != 0) {
    CBS entry, serial, date, extensions{};
    if (!CBS_get_asn1(&entries, &entry, CBS_ASN1_SEQUENCE) ||
        !CBS_get_asn1(&entry, &serial, CBS_ASN1_INTEGER) || !CBS_get_any_asn1(&entry, &date, nullptr) ||
        !CBS_get_optional_asn1(&entry, &extensions, nullptr, CBS_ASN1_SEQUENCE) || CBS_len(&entry) != 0) {
      return fail(kDamagedList);
    }
    if (Result<> checked = check_entry_extensions(extensions); !checked) return checked;
    serials_.push_back(magnitude(bytes_of(serial)));
  }
  return {};
}

// RFC 5280 §5.2.
Result<> Crl::read_extensions(CBS extensions) {
  constexpr unsigned kKeyIdentifier = 0;
  constexpr unsigned kIndirectCrl = 4;
  while (CBS_len(&extensions) != 0) {
    std::optional<CrlExtension> extension = CrlExtension::take(&extensions);
    if (!extension) return fail(kDamagedList);
    CBS number;
    switch (OBJ_cbs2nid(&extension->oid)) {
      case NID_authority_key_identifier:
        key_id_ = as_text(implicit_field(extension->value, kKeyIdentifier));
        break;
      case NID_crl_number:
        if (!CBS_get_asn1(&extension->value, &number, CBS_ASN1_INTEGER)) return fail(kDamagedList);
        number_ = magnitude(bytes_of(number));
        break;
      case NID_delta_crl:
        return fail("is a delta list, which holds only recent changes; use the authority's complete list");
      case NID_issuing_distribution_point:
        if (!magnitude(implicit_field(extension->value, kIndirectCrl)).empty()) return fail(kIndirectList);
        partition_ = as_text(bytes_of(extension->value));
        break;
      default:
        if (Result<> passed = extension->pass_over(); !passed) return passed;
    }
  }
  return {};
}

bool Crl::lists(const X509* certificate) const {
  const std::string serial = serial_of(certificate);
  return std::ranges::binary_search(serials_, std::string_view(serial));
}

bool Crl::has_name_of(const X509* authority) const {
  return X509_NAME_cmp(issuer(), X509_get_subject_name(authority)) == 0;
}

bool Crl::claims_to_be_from(X509* authority) const {
  if (!has_name_of(authority)) return false;
  const ASN1_OCTET_STRING* id = X509_get0_subject_key_id(authority);
  return key_id_.empty() || id == nullptr || text_of(id) == key_id_;
}

bool Crl::is_from(X509* authority) const {
  if (!has_name_of(authority)) return false;
  const std::string_view key = as_text(public_key_bits(authority));
  std::unique_lock lock(mutex_);
  if (const auto known = signed_by_key_.find(key); known != signed_by_key_.end()) return known->second;
  lock.unlock();

  const bool is_signed = signed_.is_signed_by(authority);
  lock.lock();
  if (is_signed || signed_by_key_.size() < kMaxRememberedKeys) signed_by_key_.emplace(key, is_signed);
  if (is_signed && signer_ == nullptr) signer_ = bssl::UpRef(authority);
  return is_signed;
}

X509Ptr Crl::signer() const {
  const std::scoped_lock lock(mutex_);
  return bssl::UpRef(signer_);
}

bool Crl::supersedes(const Crl& other) const {
  if (X509_NAME_cmp(issuer(), other.issuer()) != 0 || partition_ != other.partition_) return false;
  const X509Ptr authority = other.signer();
  return (authority != nullptr ? is_from(authority.get()) : key_id_ == other.key_id_) &&
         !is_older_than(other);
}

bool Crl::is_older_than(const Crl& other) const {
  // RFC 5280 §5.2.3: the number only grows.
  if (number_ && other.number_ && number_ != other.number_)
    return std::pair(number_->size(), *number_) < std::pair(other.number_->size(), *other.number_);
  if (this_update_ != other.this_update_) return this_update_ < other.this_update_;
  return !std::ranges::includes(serials_, other.serials_);
}

std::string serial_text(const X509* certificate) {
  const std::string serial = serial_of(certificate);
  return serial.empty() ? "00" : fmt::format("{:02X}", fmt::join(as_bytes(serial), ""));
}

}  // namespace twostep::tls
