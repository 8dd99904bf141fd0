#pragma once

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <memory>
#include <span>
#include <string>

#include "perceptile/error.hpp"

namespace perceptile {

class Sha256 {
 public:
  Sha256() { check(context_ ? EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) : 0); }

  void add(std::span<const std::byte> bytes) {
    check(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
  }

  /// The digest in hexadecimal. Nothing may be added afterwards.
  std::string finish() {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    check(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr));
    std::string text;
    for (const int byte : digest) text += fmt::format("{:02x}", byte);
    return text;
  }

 private:
  static void check(int status) {
    if (status != 1) throw Error("OpenSSL cannot compute SHA-256");
  }

  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

}  // namespace perceptile
