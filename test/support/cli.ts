import { spawn } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { waitFor } from '../../lab/wait.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** The built command starts faster, but only the sources are sure to be current. */
export function entryPoint(program = 'cli/main') {
  const builtAt = statSync(join(ROOT, 'dist/cli/main.js'), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const sources = readdirSync(join(ROOT, 'src'), { recursive: true, encoding: 'utf8' });
  if (sources.every((file) => statSync(join(ROOT, 'src', file)).mtimeMs < builtAt))
    return [join(ROOT, `dist/${program}.js`)];
  return [
    '--import',
    pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href,
    join(ROOT, `src/${program}.ts`),
  ];
}

export interface CliOptions {
  /** Added to an environment that names no cluster, clusterctl configuration or Temporal server. */
  env?: Record<string, string | undefined>;
  cwd?: string;
  /** An installed `pawl`, in place of this checkout's. */
  program?: string;
  /** Its standard input stays open, for `type`. */
  typed?: boolean;
}

/** Starts the real command. Whatever is still running when the test process ends is killed. */
export function startCli(args: string[], { env, cwd, program, typed }: CliOptions = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(TEMPORAL_|KUBERNETES_|PAWL_(HOME|CLUSTER|CONFIG|TASK_QUEUE))/.test(name),
  );
  const nowhere = join(ROOT, 'test', 'no-such-folder');
  const isolated = {
    KUBECONFIG: join(nowhere, 'config'),
    XDG_CONFIG_HOME: nowhere,
    PAWL_CONFIG: join(ROOT, 'test/support/pawl.yaml'),
    TEMPORAL_CONFIG_FILE: join(nowhere, 'temporal.toml'),
  };
  const child = spawn(program ?? process.execPath, [...(program ? [] : entryPoint()), ...args], {
    cwd,
    env: { ...Object.fromEntries(inherited), ...isolated, ...env },
    stdio: [typed ? 'pipe' : 'ignore', 'pipe', 'pipe'],
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  const reap = () => child.kill('SIGKILL');
  process.on('exit', reap);
  let over = false;
  const ended = new Promise<{ status: number | string | null; stdout: string; stderr: string; text: string }>(
    (resolve, reject) => {
      child.on('error', reject).on('close', (status, signal) => {
        over = true;
        process.off('exit', reap);
        resolve({ status: status ?? signal, ...output, text: output.stderr + output.stdout });
      });
    },
  );
  return {
    pid: child.pid as number,
    output,
    ended,
    type: (text: string) => child.stdin?.write(text),
    /** Waits until either stream has shown this. */
    async says(pattern: RegExp) {
      const text = () => output.stderr + output.stdout;
      await waitFor(
        () => `pawl to say ${pattern}:\n${text()}`,
        () => over || pattern.test(text()),
      );
      if (!pattern.test(text())) throw new Error(`pawl ended without saying ${pattern}:\n${text()}`);
    },
    kill(signal: NodeJS.Signals = 'SIGKILL') {
      child.kill(signal);
      return ended;
    },
  };
}

export function runCli(args: string[], options?: CliOptions) {
  return startCli(args, options).ended;
}
