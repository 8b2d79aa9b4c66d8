// NVIDIA's GPUs: those that have gone, and those of which the driver has complained.
#include <fmt/core.h>

#include <numeric>

#include "health/checks.h"

namespace muster::health {
namespace {

/// What a reset or a reboot is needed for. Most other Xids are the fault of a job.
constexpr std::array kGraveXids{48, 62, 64, 74, 79, 95, 119, 120, 140};

/// "0000:3b:00", from that or from "00000000:3B:00.0". Empty if it is no such thing.
std::string bus_of(std::string_view text) {
  const auto parts = split(cut(trim(text), '.').first, ':');
  if (parts.size() != 3) return "";
  const auto part = [&](std::size_t i) { return parse_integer<std::uint32_t>(parts[i], 16); };
  if (!part(0) || !part(1) || !part(2)) return "";
  return fmt::format("{:04x}:{:02x}:{:02x}", *part(0), *part(1), *part(2));
}

/// From "NVRM: Xid (PCI:0000:3b:00): 79, ...", or with MIG "(PCI:0000:3b:00 GPU-I:05)". They are
/// kept, as the kernel's log wraps around. Says whether there were new ones, of any kind.
bool note_xids(CheckContext& context) {
  constexpr std::string_view kLead = "NVRM: Xid (PCI:";
  CheckState::Numbers& noted = context.memory.this_boot;
  bool has_new_xids = false;
  for (const KernelRecord& record : kernel_records(context.system, kLead)) {
    if (noted.contains("serial") && record.serial <= noted["serial"]) continue;
    noted["serial"] = record.serial;
    has_new_xids = true;
    const auto [address, rest] =
        cut(std::string_view(record.text).substr(record.text.find(kLead) + kLead.size()), ')');
    const auto xid = parse_integer<int>(trim(cut(cut(rest, ':').second, ',').first));
    const std::string bus = bus_of(cut(address, ' ').first);
    if (bus.empty() || std::ranges::count(kGraveXids, xid.value_or(0)) == 0) continue;
    noted["xid " + bus] = *xid;
    noted["when " + bus] = record.at.since_epoch.count();
  }
  return has_new_xids;
}

/// How many GPUs each card offers to jobs: its MIG instances, or else one.
std::vector<std::int64_t> units_of_cards(const System& system, std::size_t cards) {
  std::vector<std::int64_t> units;
  const auto listing = system.has("/proc/driver/nvidia/capabilities/mig")
                           ? system.run({"nvidia-smi", "--list-gpus"}).value_or(Output{})
                           : Output{};
  for (const std::string_view line : split(listing.text, '\n')) {
    if (line.starts_with("GPU ")) units.push_back(0);
    if (trim(line).starts_with("MIG ") && !units.empty()) ++units.back();
  }
  if (units.size() != cards) units.assign(cards, 1);
  std::ranges::replace(units, 0, 1);
  return units;
}

bool has_nvidia_card(const System& system) {
  return std::ranges::any_of(system.find("/sys/bus/pci/devices"), [&](const std::string& device) {
    return system.line(device + "/vendor") == "0x10de" &&
           system.line(device + "/class").starts_with("0x03");
  });
}

}  // namespace

std::optional<Reading> check_gpus(CheckContext& context) {
  CheckState& memory = context.memory;
  if (!context.system.has("/proc/driver/nvidia") && !memory.faults.contains("most")) {
    if (context.role.gpus == 0 || !has_nvidia_card(context.system)) return std::nullopt;
    Reading reading = failing("NVIDIA's driver is not loaded", Need::kNothing);
    reading.value = 0;
    return reading;
  }
  // After `muster resume` the old complaints no longer count.
  if (!memory.faults.contains("most"))
    std::erase_if(memory.this_boot, [](const auto& entry) { return entry.first != "serial"; });
  // nvidia-smi costs more than all the other checks together, and a GPU seldom goes in silence.
  const std::int64_t now = context.system.uptime().count();
  if (!note_xids(context) && now < memory.recent["trusted until"] &&
      memory.faults["most"] >= context.role.gpus) {
    Reading reading = ok(count_of(static_cast<std::size_t>(memory.faults["most"]), "GPU"));
    reading.value = memory.faults["most"];
    return reading;
  }
  memory.recent["trusted until"] = 0;

  const auto output =
      context.system.run({"nvidia-smi", "--query-gpu=pci.bus_id", "--format=csv,noheader"});
  if (!output)
    return memory.faults.contains("most") ? std::optional(unknown("there is no nvidia-smi"))
                                          : std::nullopt;
  Strings listed;
  for (const std::string_view line : split(output->text, '\n')) {
    if (std::string bus = bus_of(line); !bus.empty()) listed.push_back(std::move(bus));
  }
  if (listed.empty() && output->status.ok())
    return unknown("nvidia-smi said: " + last_line(output->text));
  const std::vector<std::int64_t> units = units_of_cards(context.system, listed.size());
  const std::int64_t count = std::reduce(units.begin(), units.end());
  // Fewer instances are no fault, for the cards may have been divided anew.
  if (const auto cards = static_cast<std::int64_t>(listed.size());
      cards >= memory.faults["cards"]) {
    memory.faults["cards"] = cards;
    if (count > cards || memory.faults["was divided"] != 0) memory.faults["most"] = count;
    memory.faults["was divided"] = count > cards ? 1 : 0;
  }
  std::int64_t& most = memory.faults["most"];
  most = std::max(most, count);
  const std::int64_t expected = std::max<std::int64_t>(most, context.role.gpus);

  Reading reading = ok(count_of(static_cast<std::size_t>(count), "GPU"));
  Strings faults;
  const Instant short_since = context.since(count < expected);
  if (count < expected) {
    faults.push_back(fmt::format("only {} of its {} GPUs answer", count, expected));
    reading.clue = {verdict::Cause::kGpu, "found that " + faults.back(), short_since};
  }
  for (const auto& [key, xid] : memory.this_boot) {
    const auto [kind, bus] = cut(key, ' ');
    if (kind != "xid") continue;
    faults.push_back(fmt::format("Xid {} on the GPU at {}", xid, bus));
    const Instant at{Duration(memory.this_boot[fmt::format("when {}", bus)])};
    if (!reading.clue || !reading.clue->is_exact || at > reading.clue->at)
      reading.clue = {verdict::Cause::kGpu, "logged " + faults.back(), at, /*is_exact=*/true};
    if (const auto found = std::ranges::find(listed, bus); found != listed.end())
      reading.bad_gpus.push_back(static_cast<std::uint32_t>(found - listed.begin()));
  }
  reading.value = count;
  for (const std::uint32_t card : reading.bad_gpus) *reading.value -= units[card];
  if (faults.empty()) {
    memory.recent["trusted until"] = now + context.settings.slow_every.count();
    return reading;
  }
  reading.status = Status::kFailing;
  reading.message = join(faults, "; ");
  reading.wants_reboot = true;
  return reading;
}

}  // namespace muster::health
