#pragma once

#include <string>
#include <string_view>

#include "proxy/gate.hpp"

namespace weir::proxy {

// Adds the files and variables with which a box's clients trust `roots_pem` beside the system's roots.
void provide_trust(Provisions& provisions, std::string_view roots_pem);

// A Java key store (JKS) with each certificate of a PEM bundle as a trusted one.
std::string to_java_trust_store(std::string_view bundle_pem);

}  // namespace weir::proxy
