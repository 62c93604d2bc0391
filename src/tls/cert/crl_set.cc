#include "tls/cert/crl_set.h"

#include <algorithm>
#include <iterator>
#include <set>

#include <openssl/sha.h>
#include <openssl/x509v3.h>

#include "tls/cert/crl_file.h"

namespace twostep::tls {
namespace {

/// Those in `ca`, and the intermediates that clients have shown to have signed a list of `earlier`.
std::vector<X509Ptr> known_authorities(const CaBundle& ca, const CrlSet* earlier) {
  std::vector<X509Ptr> known;
  for (const X509Ptr& certificate : ca.certificates()) known.push_back(bssl::UpRef(certificate));
  if (earlier == nullptr) return known;
  for (const CrlPtr& list : earlier->lists()) {
    if (X509Ptr signer = list->signer()) known.push_back(std::move(signer));
  }
  return known;
}

/// Tries every authority, so that no handshake has to.
bool has_bad_signature(const Crl& list, const std::vector<X509Ptr>& authorities) {
  bool is_claimed = false;
  bool is_signed = false;
  for (const X509Ptr& authority : authorities) {
    is_claimed |= list.claims_to_be_from(authority.get());
    is_signed |= list.is_from(authority.get());
  }
  return is_claimed && !is_signed;
}

std::string describe_bad_signature(const Crl& list, std::string_view path) {
  return fmt::format(
      "the list from {} in {} is damaged, or signed with MD5 or by another key than that authority's; fetch "
      "or issue it again",
      display_name(list.issuer()), path);
}

bool has_authority_in(const Crl& list, const CaBundle& ca) {
  return std::ranges::any_of(ca.certificates(),
                             [&](const X509Ptr& authority) { return list.is_from(authority.get()); });
}

Crl::Digest digest_of_lists(const std::vector<CrlPtr>& lists) {
  std::set<Crl::Digest> sorted;
  for (const CrlPtr& list : lists) sorted.insert(list->digest());
  SHA256_CTX hash;
  SHA256_Init(&hash);
  for (const Crl::Digest& part : sorted) SHA256_Update(&hash, part.data(), part.size());
  Crl::Digest digest;
  SHA256_Final(digest.data(), &hash);
  return digest;
}

}  // namespace

Result<std::shared_ptr<const CrlSet>> CrlSet::parse(std::string_view contents, std::string_view path,
                                                    const CaBundle& ca, const CrlSet* earlier) {
  const Result<std::vector<CrlPtr>> lists = parse_crl_file(contents, path);
  if (!lists) return tl::unexpected(lists.error());

  auto set = std::make_shared<CrlSet>();
  set->path_ = path;
  const std::vector<X509Ptr> authorities = known_authorities(ca, earlier);
  for (const CrlPtr& list : *lists) {
    if (has_bad_signature(*list, authorities)) return tl::unexpected(describe_bad_signature(*list, path));
    set->add_newest(list);
  }
  if (earlier != nullptr) set->kept_ = set->lacking(*earlier, ca);
  for (const CrlPtr& list : set->kept_) set->add_newest(list);
  set->digest_ = digest_of_lists(set->lists_);
  return set;
}

void CrlSet::add_newest(const CrlPtr& list) {
  // Two authorities may share a name, so lists that tell no more than that all stay.
  const auto replaces = [](const CrlPtr& newer, const CrlPtr& older) {
    return older->identifies_key() && newer->supersedes(*older);
  };
  if (std::ranges::any_of(lists_, [&](const CrlPtr& other) { return replaces(other, list); })) return;
  std::erase_if(lists_, [&](const CrlPtr& other) { return replaces(list, other); });
  lists_.push_back(list);
}

std::vector<CrlPtr> CrlSet::lacking(const CrlSet& earlier, const CaBundle& ca) const {
  std::vector<CrlPtr> lacked;
  std::ranges::copy_if(earlier.lists_, std::back_inserter(lacked), [&](const CrlPtr& old) {
    const X509Ptr signer = old->signer();
    if (signer != nullptr && is_root(signer.get()) && !has_authority_in(*old, ca)) return false;
    return std::ranges::none_of(lists_, [&](const CrlPtr& list) { return list->supersedes(*old); });
  });
  return lacked;
}

std::optional<CrlSet::Objection> CrlSet::check(std::span<const X509Ptr> chain) const {
  for (size_t index = 0; index + 1 < chain.size(); ++index) {
    X509* certificate = chain[index].get();
    X509* authority = chain[index + 1].get();
    for (const CrlPtr& list : lists_) {
      if (!list->is_from(authority)) {
        if (list->claims_to_be_from(authority) && list->signer() == nullptr)
          return Objection{Objection::Kind::kBadSignature, describe_bad_signature(*list, path_)};
      } else if (list->lists(certificate)) {
        const std::string whose =
            index == 0 ? "" : " of its authority " + display_name(X509_get_subject_name(certificate));
        return Objection{Objection::Kind::kRevoked,
                         fmt::format("the serial number {}{} is in the list from {}",
                                     serial_text(certificate), whose, display_name(list->issuer()))};
      }
    }
  }
  return std::nullopt;
}

std::vector<std::string> CrlSet::review(const CaBundle& ca) const {
  std::vector<std::string> warnings;
  for (const CrlPtr& list : lists_) {
    if (std::ranges::count(kept_, list) != 0) {
      warnings.push_back(fmt::format(
          "{} has no list from {} as new as that of {}, which stays in force; put the newest list there, or "
          "reload to use the file as it is",
          path_, display_name(list->issuer()), format_date(list->this_update())));
    } else if (!has_authority_in(*list, ca)) {
      warnings.push_back(fmt::format(
          "the list from {} in {} is from no authority in ca, so it counts only for clients that send that "
          "authority as an intermediate; if it is one, add it and any above it to ca, or else remove the "
          "list",
          display_name(list->issuer()), path_));
    }
  }

  std::vector<X509*> unchecked;
  for (const X509Ptr& authority : ca.certificates()) {
    const auto is_its_own = [&](const CrlPtr& list) { return list->is_from(authority.get()); };
    if (X509_check_ca(authority.get()) != 0 && std::ranges::none_of(lists_, is_its_own))
      unchecked.push_back(authority.get());
  }
  if (!unchecked.empty()) {
    warnings.push_back(fmt::format(
        "{} has no list from {}{}, whose certificates are therefore never refused as revoked; append a list "
        "from each authority in ca",
        path_, display_name(X509_get_subject_name(unchecked.front())),
        unchecked.size() > 1 ? fmt::format(" and {} more", unchecked.size() - 1) : ""));
  }
  return warnings;
}

std::vector<std::string> CrlSet::review(Date now) const {
  std::vector<std::string> warnings;
  for (const CrlPtr& list : lists_) {
    if (!list->next_update() || now <= *list->next_update()) continue;
    warnings.push_back(
        fmt::format("the list from {} in {} expired on {}; it still refuses the certificates that it names, "
                    "but none that "
                    "were revoked since; replace it with the authority's current list",
                    display_name(list->issuer()), path_, format_date(*list->next_update())));
  }
  return warnings;
}

}  // namespace twostep::tls
