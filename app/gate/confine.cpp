#include "app/gate/confine.hpp"

#include <openssl/crypto.h>
#include <sys/resource.h>

#include "app/gate/system_calls.hpp"
#include "base/kernel.hpp"
#include "sandbox/landlock.hpp"
#include "sandbox/privileges.hpp"

namespace weir::app {

GateProtections confine_gate() {
  // The system's configuration may include other files, and load providers. Freeing all that at the
  // exit would only make the end of a run wait.
  OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr);
  // A core would hold every secret. At 1, and at no other limit, it is not piped to a handler either.
  const rlimit no_core{1, 1};
  ::setrlimit(RLIMIT_CORE, &no_core);
  sandbox::drop_privileges();

  GateProtections protections{.landlock_abi = sandbox::landlock_abi()};
  if (protections.landlock_abi > 0) {
    sandbox::LandlockRules rules(protections.landlock_abi);
    for (const char* path : kGateReadableFiles) {
      if (status_of(path)) rules.allow(path, LANDLOCK_ACCESS_FS_READ_FILE);
    }
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    // The leak check lists threads and mappings.
    rules.allow("/proc", LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR);
#endif
    rules.enforce();
  }
  if (const auto filtered = allow_only_the_gates_calls(); !filtered)
    protections.no_seccomp = filtered.error().message;
  return protections;
}

}  // namespace weir::app
