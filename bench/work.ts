import { isDeepStrictEqual } from 'node:util';
import { byKey, readGolden, snapshot, writeSharedConfig } from '../lab/golden.js';
import { type Lab, startLab } from '../lab/lab.js';
import { isCrd } from '../src/kube/crds.js';
import { settle } from './measure.js';

/** Flags that pawl and clusterctl both take. */
export function targetFlags(
  lab: Lab,
  { version = 'v1.11.11', aws = 'v2.9.3', certManagerVersion = 'v1.19.1' } = {},
): string[] {
  return [
    ...[`--core=cluster-api:${version}`, `--bootstrap=kubeadm:${version}`, `--control-plane=kubeadm:${version}`],
    ...[`--infrastructure=docker:${version}`, `--infrastructure=aws:${aws}`],
    `--config=${writeSharedConfig(lab.dir, { certManagerVersion })}`,
  ];
}

export async function withLab<T>(work: (lab: Lab) => Promise<T>): Promise<T> {
  const lab = await startLab({ podStartMs: 1000, podStopMs: 500 });
  return work(lab).finally(() => lab.stop());
}

/** A new lab as clusterctl set it up. `populate` runs once the CRDs are there, before any webhook could slow it. */
export function withRecordedState<T>(
  state: string,
  work: (lab: Lab) => Promise<T>,
  populate?: (lab: Lab) => Promise<unknown>,
): Promise<T> {
  return withLab(async (lab) => {
    const objects = readGolden(state);
    await lab.load(objects.filter(isCrd), { wait: false });
    await populate?.(lab);
    await lab.load(objects.filter((object) => !isCrd(object)));
    await lab.waitUntilWorking(objects);
    await settle();
    return work(lab);
  });
}

/** A figure counts only for a run that did the whole job. */
export async function assertState(lab: Lab, state: string): Promise<void> {
  if (!isDeepStrictEqual(await snapshot(lab), byKey(readGolden(state))))
    throw new Error(`The cluster is not in the state ${state}.`);
}
