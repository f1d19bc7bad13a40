import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { LabCluster } from '../lab/cluster.js';
import { waitFor } from '../lab/wait.js';
import { spawnTethered, type TetheredProcess } from '../src/lib/tools/process.js';

const SAMPLE_MS = 100;

/** A built checkout of pawl. */
export interface Build {
  name: string;
  root: string;
}

export const THIS_BUILD: Build = { name: 'pawl', root: fileURLToPath(new URL('..', import.meta.url)) };
const { PAWL_BASELINE } = process.env;
export const BUILDS = [THIS_BUILD, ...(PAWL_BASELINE ? [{ name: 'Baseline', root: resolve(PAWL_BASELINE) }] : [])];

export interface Measurement {
  wallS: number;
  requests: number;
  /** Of the requests. */
  dryRuns: number;
  writes: number;
  untilFirstWriteS: number;
  /** On stdout, where the results go. */
  untilOutputS: number;
  /** The command and all its children together. */
  memoryMb: number;
  /** The command's own process. */
  ownMemoryMb: number;
}

/** Keeps a command away from the user's own configuration and state. */
export function isolated(lab: LabCluster) {
  const foreign = Object.keys(process.env).filter((name) => name.startsWith('TEMPORAL_'));
  return {
    ...Object.fromEntries(foreign.map((name) => [name, undefined])),
    KUBECONFIG: lab.kubeconfig,
    PAWL_HOME: join(lab.dir, 'pawl'),
    XDG_CONFIG_HOME: join(lab.dir, 'config'),
    CLUSTERCTL_DISABLE_VERSIONCHECK: 'true',
  };
}

export function startPawl(
  lab: LabCluster,
  args: string[],
  env: Record<string, string> = {},
  { root } = THIS_BUILD,
): TetheredProcess {
  return spawnTethered(process.execPath, [join(root, 'dist/cli/main.js'), ...args], {
    env: { ...isolated(lab), ...env },
  });
}

/** Runs a command to its end. Requests are counted in the API server's audit log, and memory is read from /proc. */
export async function measure(lab: LabCluster, start: () => TetheredProcess): Promise<Measurement> {
  const mark = lab.audit.mark();
  const [began, beganAt] = [performance.now(), Date.now()];
  const command = start();
  let outputAt = Number.NaN;
  command.child.stdout?.once('data', () => (outputAt = performance.now()));
  const pid = String(command.child.pid);
  const peak = { memoryMb: 0, ownMemoryMb: 0 };
  const sampler = setInterval(() => {
    peak.memoryMb = Math.max(
      peak.memoryMb,
      familyOf(pid).reduce((sum, each) => sum + residentMb(each), 0),
    );
    peak.ownMemoryMb = Math.max(peak.ownMemoryMb, residentMb(pid));
  }, SAMPLE_MS);
  const status = await command.exited.finally(() => clearInterval(sampler));
  const wallS = (performance.now() - began) / 1000;
  if (status !== 0) throw new Error(`The command ended with ${status}:\n${command.output()}`);
  const [requests, writes] = [await lab.audit.since(mark), await lab.audit.writesSince(mark)];
  const untilFirstWriteS = writes[0] ? (Date.parse(writes[0].time) - beganAt) / 1000 : wallS;
  const dryRuns = requests.filter(({ dryRun }) => dryRun).length;
  const untilOutputS = (outputAt - began) / 1000;
  return { wallS, untilOutputS, requests: requests.length, dryRuns, writes: writes.length, untilFirstWriteS, ...peak };
}

/** Waits until the machine is nearly idle, so that what loading the lab set off is not charged to the command. */
export async function settle(): Promise<void> {
  const ticks = () => readFileSync('/proc/stat', 'utf8').split('\n', 1)[0]?.split(/\s+/).slice(1).map(Number) ?? [];
  const isIdle = async () => {
    const before = ticks();
    await sleep(500);
    const spent = ticks().map((value, index) => value - (before[index] ?? 0));
    return (spent[3] ?? 0) / spent.reduce((sum, each) => sum + each, 0) > 0.8;
  };
  await waitFor('an idle machine', isIdle, { timeoutMs: 15_000 }).catch(() =>
    console.error('The machine is busy; figures will be high.'),
  );
}

/** Of a process that still runs, since it began. */
export function peakMb({ child }: TetheredProcess): number {
  return residentMb(String(child.pid), 'VmHWM');
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

export function printTable(title: string, rows: (string | number)[][]): void {
  const cell = (value: string | number) =>
    typeof value === 'string'
      ? value
      : Number.isNaN(value)
        ? ''
        : value.toFixed(value >= 100 || Number.isInteger(value) ? 0 : value < 2 ? 2 : 1);
  const [head = [], ...body] = rows.map((row) => row.map(cell));
  console.log(
    `\n## ${title}\n\n${[head, head.map(() => '---'), ...body].map((row) => `| ${row.join(' | ')} |`).join('\n')}`,
  );
}

function familyOf(pid: string): string[] {
  const children = orNothing(() =>
    readdirSync(`/proc/${pid}/task`).flatMap((task) =>
      readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8').split(' '),
    ),
  );
  return [pid, ...(children ?? []).filter(Boolean).flatMap(familyOf)];
}

function residentMb(pid: string, field = 'VmRSS'): number {
  const status = orNothing(() => readFileSync(`/proc/${pid}/status`, 'utf8')) ?? '';
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)?.[1] ?? 0) / 1024;
}

/** A process may end between two reads. */
function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
