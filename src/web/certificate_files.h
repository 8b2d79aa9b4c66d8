#pragma once

#include "os/fd.h"
#include "web/tls.h"

namespace muster::web {

/// The certificate that two files hold, through its renewals.
///
/// A child process watches the files, and so can still read them once the server has given up root.
/// It takes no input from the server, and ends with it. It passes on only a pair that can be used,
/// so the old certificate serves while a renewal is half done.
class CertificateFiles {
 public:
  /// Call it before any thread is started, or any socket opened.
  static Result<CertificateFiles> watch(const std::string& chain_path, const std::string& key_path);

  /// Never waits.
  const Certificate& latest();

 private:
  CertificateFiles(Certificate first, os::Fd renewals)
      : certificate_(std::move(first)), renewals_(std::move(renewals)) {}

  Certificate certificate_;
  os::Fd renewals_;
};

}  // namespace muster::web
