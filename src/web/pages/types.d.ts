// What the API sends, as far as the pages read it, and what the pages pass among themselves.

interface Session {
  user: string;
  admin: boolean;
  controller: string;
  version: string;
}

interface Check {
  name: string;
  status: string;
  message: string;
}

interface ClusterNode {
  name: string;
  state: string;
  reason: string | null;
  cpus: number;
  cpus_used: number;
  gpus: number;
  gpus_used: number;
  memory_mib: number;
  memory_used_mib: number;
  load: number | null;
  memory_free_mib: number | null;
  features: string[];
  version: string | null;
  queues: string[];
  jobs: number[];
  checks: Check[];
  checks_passed: number;
  temperature_c: number | null;
}

interface JobBasics {
  id: number;
  array_id: number | null;
  array_index: number | null;
  name: string;
  user: string;
  queue: string;
  state: string;
  reason: string | null;
  submitted: string;
  started: string | null;
  elapsed_s: number;
}

interface NodeAllocation {
  node: string;
  cpus: number;
}
interface BriefJob extends JobBasics {
  cpus_asked: number;
  time_limit_s: number | null;
}
interface StartedJob extends BriefJob {
  seats: NodeAllocation[];
}
interface WaitingJob extends BriefJob {
  count: number;
  expected_start: string | null;
}
interface PlannedJob extends BriefJob {
  expected_start: string;
  expected_end: string | null;
  seats: NodeAllocation[];
}

interface Overview {
  now: string;
  nodes: ClusterNode[];
  started: StartedJob[];
  waiting: WaitingJob[];
  left_out: number;
  planned: PlannedJob[];
  queues: { name: string; pending: number; running: number }[];
  last_id: number;
}

interface Job extends JobBasics {
  exit_code: number | null;
  cause: string | null;
  ended: string | null;
  nodes: string[];
  cpus: number;
  restarts: number;
  stdout: string;
  stderr: string;
  efficiency: number | null;
  peak_memory_bytes: number | null;
  request: {
    time_limit_s: number | null;
    workdir: string | null;
    account: string | null;
    comment: string | null;
    nodes: number | null;
    tasks: number | null;
    gpus_per_node: number | null;
    memory_per_node_mib: number | null;
  };
}

interface EndedJob extends Job {
  count: number;
}

interface ArrayProgress {
  pending: number;
  running: number;
  completed: number;
  unsuccessful: number;
}

interface JobInFull extends Job {
  array: ArrayProgress | null;
  events: { time: string; text: string }[];
  expected_start: string | null;
  waits_for: string[];
  notes: string[];
}

interface Verdict {
  cause: string;
  blame: string;
  summary: string;
  advice: string;
  stack: string[];
  fallout: string[];
  notes: string[];
  evidence: { text: string; file: string | null; line: number | null }[];
}

interface UsagePoint {
  cpus: number;
  memory_bytes: number;
  read_bytes_a_second: number;
  written_bytes_a_second: number;
  gpus: number | null;
}
interface TaskUsage {
  step: number | null;
  rank: number | null;
  node: string;
  program: string;
  cpu_time_s: number;
  peak_memory_bytes: number;
  read_bytes: number;
  written_bytes: number;
  cpu_percent: number | null;
  memory_bytes: number | null;
  gpu_percent: number | null;
}
interface JobUsage {
  summary: string | null;
  sampled: string | null;
  given: { cpus: number; memory_bytes: number; gpus: number };
  interval_s: number;
  series: UsagePoint[];
  tasks: TaskUsage[];
  tasks_left_out: number;
}

interface LogPiece {
  path: string;
  size_bytes: number;
  offset: number;
  next_offset: number;
  text: string;
}

interface Shape {
  tag: string;
  props: Record<string, any>;
  children: (Shape | string)[];
}
type Child = Shape | string | number | boolean | null | undefined | Child[];

/** What the frame gives a view. */
interface Page {
  session: Session;
  /** The last part of the address, such as a job's id. */
  operand: string;
  /** A choice that is kept in the address, so that it outlasts a reload. */
  get(name: string): string;
  set(name: string, value: string): void;
  redraw(): void;
  reload(): void;
}

/** A view fetches, and gives back how to draw what it has fetched. */
interface View {
  title: string;
  period_s: number;
  load(): Promise<() => Child>;
}
