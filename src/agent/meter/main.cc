// muster-meter: measures one job's part on this node. Only a keeper starts it.
#include <fmt/core.h>
#include <unistd.h>

#include "agent/meter/meter.h"
#include "agent/meter/probing.h"
#include "os/files.h"
#include "os/limits.h"
#include "os/self.h"
#include "wire/codec.h"
#include "wire/link.h"

namespace muster::agent {
namespace {

/// Until the keeper hangs up.
void give_readings(const MeterOrder& order) {
  os::EventLoop loop;
  Meter meter(order);
  std::optional<wire::Link> keeper;
  const auto on_frame = [&](std::string_view frame) {
    const auto reaped = wire::decode<model::Usage>(frame);
    keeper->send(wire::encode(meter.read(reaped.value_or(model::Usage{}))));
  };
  keeper.emplace(loop, wire::plain_stream(os::Fd(kMeterFd)),
                 wire::Link::Handlers{.on_frame = on_frame, .on_close = [&] { loop.stop(); }});
  loop.run();
}

int obey_keeper() {
  os::prepare_standard_streams();
  const auto order = wire::decode<MeterOrder>(os::read_or_empty("/proc/self/fd/0"));
  if (!order) {
    fmt::print(stderr, "muster-meter: this program is started by a keeper, and not by hand\n");
    return 2;
  }
  os::raise_open_file_limit();
  if (order->probe) return os::write_all(STDOUT_FILENO, carry_out_probe(*order)) ? 0 : 1;
  give_readings(*order);
  return 0;
}

}  // namespace
}  // namespace muster::agent

// A thread may be inside the GPUs' library, which must not be unloaded under it.
int main() { _exit(muster::agent::obey_keeper()); }
