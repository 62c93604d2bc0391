#include "census/forecast.h"

#include <algorithm>

#include "base/host_map.h"

namespace twostep::census {
namespace {

/// No configuration can list this label, so a name with it meets only wildcards.
constexpr char kStranger = '?';

/// One name for each pattern in the settings, one that meets none, and the lack of a name.
std::set<std::string> telling_names(const config::TlsSettings& settings) {
  std::set<std::string> names = {"", {kStranger}};
  const auto add = [&](const std::vector<std::string>& patterns) {
    for (const std::string& pattern : patterns)
      names.insert(pattern.starts_with('*') ? kStranger + pattern.substr(1) : pattern);
  };
  for (const config::HostSettings& host : settings.hosts) add(host.names);
  for (const tls::LeaningRule& rule : settings.leanings) add(rule.names);
  for (const tls::CredentialPtr& credential : settings.certificates->credentials) add(credential->names());
  if (settings.certificates->acme) add(settings.certificates->acme->names);
  return names;
}

tls::KeyTiers only(tls::KeyKind kind) { return {tls::KeyKinds().with(kind)}; }

/// The keys that `name` may get, given those that the listed files have for it.
std::vector<tls::KeyTiers> possible_keys(const config::CertificateSettings& certificates,
                                         const std::string& name, tls::KeyTiers listed, WallTime now) {
  const config::Acme* acme = certificates.file_for(name, now) == nullptr ? certificates.acme.get() : nullptr;
  const bool is_managed = acme != nullptr && std::ranges::count(acme->names, name) > 0;
  std::vector<tls::KeyTiers> keys;
  if (acme != nullptr && (is_managed || listed.empty() || !acme->ask.empty()))
    keys.push_back(only(tls::KeyKind::kP256));
  if (!certificates.directory.empty())
    keys.insert(keys.end(), {only(tls::KeyKind::kP256), only(tls::KeyKind::kRsa)});
  if (keys.empty() || (!is_managed && !listed.empty())) keys.push_back(std::move(listed));
  return keys;
}

Prospect prospect_of(const Kind& kind, tls::Terms terms) {
  const tls::Selection selection = foresee(kind.offer, terms);
  return {std::move(terms), kind.fault && !selection.refusal ? selection.refused(*kind.fault) : selection};
}

bool ends_alike(const Prospect& a, const Prospect& b) {
  return a.selection.choice == b.selection.choice && a.selection.refusal == b.selection.refusal &&
         demand_of(*a.terms.policy) == demand_of(*b.terms.policy);
}

}  // namespace

Forecaster::Forecaster(const config::Listener& listener, WallTime now)
    : certificates_(listener.tls->certificates), rulebook_(std::make_shared<Rulebook>(listener)) {
  tls::CertificateStore files(certificates_->credentials);
  const HostMap<size_t> host_entries = rulebook_->options().host_entries();
  for (const std::string& name : telling_names(*listener.tls)) {
    const size_t* entry = host_entries.find(name);
    const tls::KeyTiers listed = kinds_of(*files.find(name, now, {}));
    sites_.push_back({.name = name,
                      .host_entry = entry != nullptr ? std::optional(*entry) : std::nullopt,
                      .keys = possible_keys(*certificates_, name, listed, now)});
  }
}

std::vector<Prospect> Forecaster::prospects(const Kind& kind, const Edition& edition) const {
  const bool has_same_keys = edition.certificates == rulebook_->edition().certificates;
  std::set<Standing> possible =
      standings(kind, has_same_keys,
                {.host_entry = rulebook_->find_host(kind.host_entry),
                 .leaning_entry = rulebook_->find_leaning(kind.leaning_entry),
                 .has_same_hosts = edition.hosts == rulebook_->edition().hosts,
                 .has_same_leanings = edition.leanings == rulebook_->edition().leanings});
  // The digests of an edited file may contradict each other.
  if (possible.empty()) possible = standings(kind, has_same_keys, {});
  std::vector<Prospect> prospects;
  for (const Standing& standing : possible) {
    Prospect prospect = prospect_of(kind, rulebook_->terms_for(kind.offer, standing));
    if (std::ranges::none_of(prospects, [&](const Prospect& other) { return ends_alike(prospect, other); }))
      prospects.push_back(std::move(prospect));
  }
  return prospects;
}

std::set<Standing> Forecaster::standings(const Kind& kind, bool has_same_keys, const Clues& clues) const {
  const tls::Offer& offer = kind.offer;
  const tls::Fingerprint fingerprint = tls::Fingerprint::of(offer);
  const std::vector<tls::LeaningRule>& rules = rulebook_->options().leanings;
  std::vector<size_t> fitting;
  for (size_t entry = 0; entry < rules.size(); ++entry) {
    if (rules[entry].holds_for_hello(offer, fingerprint)) fitting.push_back(entry);
  }
  // The configuration does not show what the directory holds, or which names `ask` turns down.
  const bool may_have_same_keys =
      has_same_keys || !certificates_->directory.empty() ||
      (kind.keys.empty() && certificates_->acme && !certificates_->acme->ask.empty());

  std::set<Standing> standings;
  for (const Site& site : sites_) {
    if (offer.names_server() == site.name.empty() || !could_ask_for(site, clues)) continue;
    for (const auto leaning_entry : leaning_entries(site, fitting, clues)) {
      if (may_have_same_keys) standings.insert({site.host_entry, leaning_entry, kind.keys});
      if (has_same_keys) continue;
      for (const tls::KeyTiers& keys : site.keys) standings.insert({site.host_entry, leaning_entry, keys});
    }
  }
  return standings;
}

bool Forecaster::could_ask_for(const Site& site, const Clues& clues) const {
  const tls::ServerOptions& options = rulebook_->options();
  if (clues.leaning_entry && !options.leanings[*clues.leaning_entry].holds_for_name(site.name)) return false;
  if (clues.has_same_hosts) return site.host_entry == clues.host_entry;
  return !clues.host_entry || any_stands_for(options.hosts[*clues.host_entry].names, site.name);
}

/// Of the entries whose fingerprints are `fitting`, those that could be the first to hold.
std::vector<std::optional<size_t>> Forecaster::leaning_entries(const Site& site,
                                                               const std::vector<size_t>& fitting,
                                                               const Clues& clues) const {
  std::vector<std::optional<size_t>> entries;
  bool is_caught = false;
  for (const size_t entry : fitting) {
    const tls::LeaningRule& rule = rulebook_->options().leanings[entry];
    if (!rule.holds_for_name(site.name)) continue;
    entries.emplace_back(entry);
    is_caught = rule.holds_for_every_address() || entry == clues.leaning_entry;
    if (is_caught) break;
  }
  if (!is_caught) entries.emplace_back();
  if (clues.has_same_leanings)
    std::erase_if(entries, [&](auto entry) { return entry != clues.leaning_entry; });
  return entries;
}

}  // namespace twostep::census
