#include "agent/settings_store.h"

#include "os/log.h"
#include "wire/codec.h"

namespace muster::agent {
namespace {

constexpr Duration kReviewPeriod = 5min;
constexpr Duration kDiskLimit = 1min;

}  // namespace

SettingsStore::SettingsStore(os::EventLoop& loop, os::Children& children, config::Location location,
                             const config::HostConfig& host, OnCopy on_copy)
    : children_(children),
      location_(std::move(location)),
      host_(host),
      on_copy_(std::move(on_copy)),
      reviewing_(loop.every(kReviewPeriod, [this] {
        save();
        if (has_copy_) read_copy();
      })) {}

void SettingsStore::on_received() {
  is_unsaved_ = true;
  save();
  read_copy();
}

/// One save at a time, so that an earlier one cannot overtake a later.
void SettingsStore::save() {
  if (!is_unsaved_ || std::exchange(is_saving_, true)) return;
  is_unsaved_ = false;
  children_.capture_forked(
      [this] {
        const auto saved = config::save_settings(host_);
        return wire::encode(saved ? "" : saved.error().text());
      },
      kDiskLimit,
      [this](const std::optional<std::string>& said) {
        is_saving_ = false;
        const std::string problem =
            wire::decode<std::string>(said.value_or("")).value_or("the disk does not answer");
        if (std::exchange(last_complaint_, problem) != problem && !problem.empty())
          os::log("the controller's settings will not outlast this agent: " + problem);
        if (problem.empty()) return save();
        is_unsaved_ = true;
      });
}

void SettingsStore::read_copy() {
  children_.capture_forked(
      [this] { return wire::encode(config::digest_of_copy(location_)); }, kDiskLimit,
      [this, serial = ++last_reading_](const std::optional<std::string>& said) {
        const auto digest = wire::decode<std::uint64_t>(said.value_or(""));
        if (serial != last_reading_) return;
        // A mount that hangs is not read again until the controller next sends its settings.
        has_copy_ = digest.value_or(0) != 0;
        if (digest) on_copy_({*digest});
      });
}

}  // namespace muster::agent
