#include "agent/login/admission.h"

namespace muster::agent {

std::vector<Assignment> attempts_of(UserId user, std::vector<AttemptFile> files) {
  std::vector<Assignment> own;
  for (AttemptFile& file : files) {
    if (file.assignment.start.user == user && file.has_begun && !file.outcome)
      own.push_back(std::move(file.assignment));
  }
  std::ranges::sort(own, std::greater<>(), [](const Assignment& one) {
    return std::pair(one.start.allocated, one.start.id);
  });
  return own;
}

bool has_booking(UserId user, const std::string& node, const protocol::BookingList& list,
                 Instant now) {
  return std::ranges::any_of(list.bookings, [&](const model::Booking& booking) {
    const bool is_theirs =
        booking.owner == user || std::ranges::count(list.groups, booking.group) != 0;
    return is_theirs && booking.state == model::Booking::State::kHeld && booking.from <= now &&
           now < booking.until && std::ranges::count(booking.nodes, node) != 0;
  });
}

}  // namespace muster::agent
