// What the API sends about the site: its log, its bookings and its usage.

interface LogEntry {
  id: number;
  time: string;
  day: string | null;
  level: string;
  topic: string;
  nodes: string[];
  text: string;
  by: string | null;
}
interface EventPage {
  events: LogEntry[];
  more_before: number | null;
}

interface Booking {
  id: number | null;
  name: string | null;
  user: string | null;
  group: string | null;
  nodes: string[];
  from: string;
  until: string;
  state: string;
}
interface BookingClash {
  error: string;
  offer?: string | null;
  warning?: string | null;
}
interface BookingList {
  bookings: Booking[];
  time_zone: string | null;
  off_unless_booked: boolean;
  wake_ahead_s: number;
  release_after_s: number | null;
  out_of_service: string[];
  may_book: boolean;
  node_hours_left: number | null;
  groups: string[];
}

interface MonthlyUsage {
  month: string;
  group: string;
  user: string;
  cpu_hours: number;
  jobs: number;
}
interface ShareUsage {
  group: string;
  user: string | null;
  parent: string | null;
  share_fraction: number;
  usage_fraction: number;
}
interface Budget {
  group: string;
  hours: number;
  used: number;
  committed: number;
  left: number;
  renews: string | null;
}
interface UsageReport {
  usage: MonthlyUsage[];
  shares: ShareUsage[];
  budgets: Budget[];
  fair_share: boolean;
  this_month: string;
  time_zone: string | null;
  energy: { month: string; node_hours_off: number; kwh_saved: number }[];
}
