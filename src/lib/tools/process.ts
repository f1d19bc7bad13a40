import { type ChildProcess, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import type { Socket } from 'node:net';
import getPort from 'get-port';
import pRetry from 'p-retry';

// The shell forks a watcher and then becomes the program, so the pid and the exit status are the program's own.
// Descriptor 3 closes however the parent ends; the watcher then kills the process group, itself included.
const TETHER = '{ read -r _ <&3; kill -s KILL -- "-$$"; } >/dev/null 2>&1 & exec "$@" 3<&-';
const OUTPUT_KEPT = 8_192;

export interface SpawnOptions {
  /** Added to this process's environment. */
  env?: Record<string, string | undefined>;
  cwd?: string;
}

export interface TetheredProcess {
  /** Its stdout and stderr are pipes, and are always drained. */
  readonly child: ChildProcess;
  /** The exit status, or the signal that ended it. Never rejects. */
  readonly exited: Promise<number | NodeJS.Signals>;
  running(): boolean;
  /** The last few kilobytes of stdout and stderr. */
  output(): string;
  /** Sends SIGTERM, then SIGKILL after `graceMs`, and waits for the end. */
  stop(graceMs?: number): Promise<void>;
  kill(): Promise<void>;
}

/** Starts a program that ends with this process, even on `kill -9`. Ctrl-C at the terminal does not reach it. */
export function spawnTethered(program: string, args: string[], options: SpawnOptions = {}): TetheredProcess {
  const child = spawn('/bin/sh', ['-c', TETHER, 'pawl-tether', program, ...args], {
    cwd: options.cwd,
    env: { ...process.env, ...options.env },
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
  });
  let output = '';
  let running = true;
  const keep = (text: string) => {
    output = (output + text).slice(-OUTPUT_KEPT);
  };
  child.stdout?.setEncoding('utf8').on('data', keep);
  child.stderr?.setEncoding('utf8').on('data', keep);
  const tether = child.stdio?.[3] as Socket | undefined;
  tether?.on('error', () => {});
  child.on('exit', () => tether?.destroy());
  child.on('error', (error) => keep(error.message));
  const exited = new Promise<number | NodeJS.Signals>((resolve) => {
    child.on('close', (status, signal) => {
      running = false;
      resolve(signal ?? status ?? 1);
    });
  });
  const kill = async () => {
    child.kill('SIGKILL');
    await exited;
  };
  const stop = async (graceMs = 5_000) => {
    child.kill('SIGTERM');
    const timer = setTimeout(kill, graceMs);
    await exited;
    clearTimeout(timer);
  };
  return { child, exited, running: () => running, output: () => output, stop, kill };
}

// Below the ports that systems hand to outgoing connections, any of which could take the port before its server does.
const PORTS = { from: 12_000, to: 32_000 };

/** A loopback port that is free now. Another process may still take it first: see `retryOnPortClash`. */
export function freePort(): Promise<number> {
  const candidates = Array.from({ length: 200 }, () => randomInt(PORTS.from, PORTS.to));
  return getPort({ host: '127.0.0.1', port: candidates, reserve: true });
}

/** Runs `start`, which picks its own ports, again for as long as it fails because one of them was taken. */
export function retryOnPortClash<T>(start: () => Promise<T>): Promise<T> {
  const isClash = ({ error }: { error: Error }) => /address already in use/i.test(error.message);
  return pRetry(() => start(), { retries: 4, minTimeout: 0, shouldRetry: isClash });
}
