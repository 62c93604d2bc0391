#pragma once

#include <bitset>
#include <string_view>

#include "base/result.h"
#include "tls/policy/suite.h"

namespace twostep::tls {

/// By `Suite::index`.
using SuiteSet = std::bitset<kSuiteCount>;

/// The suites that one term of a cipher list for `version` stands for: a suite's name, an alias, or
/// aliases joined by "+". Aliases stand for suites of `version` alone. The set is empty for a real name of
/// something that twostep does not negotiate, and a word that names nothing at all is an error.
Result<SuiteSet> expand_cipher_term(std::string_view term, Version version);

/// Whether `term` names the ChaCha20-Poly1305 that came before RFC 7905.
bool names_draft_chacha(std::string_view term);

/// The length of the suite's key.
int key_bits(const Suite& suite);

}  // namespace twostep::tls
