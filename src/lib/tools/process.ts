import { type ChildProcess, spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';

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
const PORT_ATTEMPTS = 200;
const START_ATTEMPTS = 5;
const handedOut = new Set<number>();

/** A loopback port that is free now. Another process may still take it first: see `retryOnPortClash`. */
export async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < PORT_ATTEMPTS; attempt++) {
    const port = randomInt(PORTS.from, PORTS.to);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    if (await canListenOn(port)) return port;
  }
  throw new Error(`Cannot listen on any port of 127.0.0.1 from ${PORTS.from} to ${PORTS.to}.`);
}

async function canListenOn(port: number): Promise<boolean> {
  const server = createServer();
  try {
    await once(server.listen(port, '127.0.0.1'), 'listening');
  } catch {
    return false;
  }
  await once(server.close(), 'close');
  return true;
}

/** Runs `start`, which picks its own ports, again for as long as it fails because one of them was taken. */
export async function retryOnPortClash<T>(start: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start();
    } catch (error) {
      if (attempt === START_ATTEMPTS || !/address already in use/i.test(String(error))) throw error;
    }
  }
}
