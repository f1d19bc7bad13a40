import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { PROVIDER } from '../../lab/golden.js';
import { type Lab, startLab } from '../../lab/lab.js';
import { installSamples, writeSampleRepository } from '../../lab/samples/index.js';
import { findTool } from '../../src/lib/tools/index.js';
import { startCli } from '../support/cli.js';

export const QUICK = ['--hold=0', '--heartbeat-timeout=2s', '--lease-timeout=2s'];

/** A lab with the oldest samples for a whole file, and a user who runs pawl against it. */
export function useLab() {
  const started: ReturnType<typeof startCli>[] = [];
  const user = {
    lab: undefined as unknown as Lab,
    config: '',
    home: '',
    /** As on another machine. */
    loseHome() {
      user.home = join(user.lab.dir, randomUUID().slice(0, 8));
    },
    start(...args: string[]) {
      const env = { KUBECONFIG: user.lab.kubeconfig, PAWL_HOME: user.home };
      const command = startCli([`--config=${user.config}`, ...args], { env });
      started.push(command);
      return command;
    },
    run: (...args: string[]) => user.start(...args).ended,
    async versions() {
      const providers = await user.lab.kube.list(PROVIDER);
      return Object.fromEntries(providers.map((each) => [each.metadata.name, each.version]));
    },
  };
  beforeAll(async () => {
    [user.lab] = await Promise.all([startLab(), findTool('temporal')]);
    await installSamples(user.lab);
    user.config = writeSampleRepository(join(user.lab.dir, 'releases'));
    user.loseHome();
  });
  afterEach(() => Promise.all(started.splice(0).map((command) => command.kill())));
  afterAll(() => user.lab?.stop());
  return user;
}

/** Keeps the providers' pods from ending, so that a run waits in its scale-down until the returned function is called. */
export async function holdScaleDown(lab: Lab) {
  const pods = await lab.kube.list({ apiVersion: 'v1', kind: 'Pod' }, { labels: 'cluster.x-k8s.io/provider' });
  expect(pods).not.toEqual([]);
  for (const { metadata } of pods) lab.kubelet.lingering.add(metadata.uid);
  return async () => lab.kubelet.lingering.clear();
}

/** Shows all that the command said where its exit status is another. */
export function expectExit(result, status: number) {
  expect(result.status, result.text).toBe(status);
  return result;
}

export function jsonOf(result, status = 0) {
  return JSON.parse(expectExit(result, status).stdout);
}
