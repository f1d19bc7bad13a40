import { join } from 'node:path';
import { vi } from 'vitest';
import { runProgram } from '../../src/cli/program.js';
import { ROOT } from '../support/cli.js';

const NOWHERE = join(ROOT, 'test', 'no-such-folder');
const ISOLATED = {
  ...{ KUBECONFIG: NOWHERE, PAWL_HOME: NOWHERE, XDG_CONFIG_HOME: NOWHERE, TEMPORAL_CONFIG_FILE: NOWHERE },
  ...{ PAWL_CONFIG: '', PAWL_CLUSTER: '', PAWL_TASK_QUEUE: '', TEMPORAL_ADDRESS: '', TEMPORAL_PROFILE: '' },
};

/** As `runCli`, without the seconds that a process takes to start. Only one may run at a time. */
export async function runHere(args: string[], env: Record<string, string> = {}) {
  for (const [name, value] of Object.entries({ ...ISOLATED, ...env })) vi.stubEnv(name, value);
  const output = { stdout: '', stderr: '' };
  const spies = (['stdout', 'stderr'] as const).map((name) =>
    vi.spyOn(process[name], 'write').mockImplementation((text) => {
      output[name] += text;
      return true;
    }),
  );
  try {
    await runProgram(args);
    return { status: process.exitCode ?? 0, ...output, text: output.stderr + output.stdout };
  } finally {
    process.exitCode = undefined;
    for (const spy of spies) spy.mockRestore();
    vi.unstubAllEnvs();
  }
}
