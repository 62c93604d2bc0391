#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <source_location>
#include <string>

#include "base/bytes.h"

// One function for each thing that parses outside bytes. Beyond not crashing, each checks a property.
namespace twostep::fuzz {

/// Stops the run, so that libFuzzer saves the input.
void require(bool holds, std::source_location where = std::source_location::current());

/// The folder in which seeds.py has put the certificates.
std::string material_folder();

void hello(Bytes input);
void records(Bytes input);
void ocsp(Bytes input);
void crl(Bytes input);
void acme_replies(Bytes input);
void cipher_list(Bytes input);
void kernels(Bytes input);
void http1_request(Bytes input);
void http1_response(Bytes input);
void http2(Bytes input);
void datagrams(Bytes input);
void proxy_header(Bytes input);
void configuration(Bytes input);
void clients(Bytes input);

}  // namespace twostep::fuzz
