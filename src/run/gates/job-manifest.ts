/** The Job that a gate starts: the team's manifest, with a name that every worker arrives at. */
import { z } from 'zod';
import { parseInput } from '../../api/parse.js';
import type { JobGate } from '../../config/gates.js';
import type { JsonObject, KubeObject } from '../../kube/objects.js';
import type { Container, PodSpec } from '../../kube/workloads.js';
import { readTextFile } from '../../lib/text/decode.js';
import { Lines } from '../../lib/text/lines.js';
import { parseYaml } from '../../lib/text/yaml.js';
import { digestOf } from '../../releases/digest.js';
import { MANAGED_BY_PAWL, RUN_LABEL } from '../home.js';
import type { GateContext } from './context.js';

export const JOB = { apiVersion: 'batch/v1', kind: 'Job' };
/** On every try of one gate at one point of a run. */
export const STEP_LABEL = 'pawl.dev/gate-occasion';

/** The Job is the proof that it has run, so it must outlast any outage of the workers. */
const KEPT_SECONDS = 7 * 86_400;
/** Kubernetes deletes the pods of a Job that it stops, so pawl gets to look at them first. */
const GRACE_SECONDS = 60;

export interface Job extends KubeObject {
  spec: JsonObject & { template: { spec: PodSpec } };
}

const strings = z.record(z.string(), z.string()).optional();
const containers = z.array(z.looseObject({ env: z.array(z.looseObject({})).optional() }));
const manifestSchema = z.looseObject({
  apiVersion: z.literal(JOB.apiVersion),
  kind: z.literal(JOB.kind),
  metadata: z.looseObject({ namespace: z.string().min(1), labels: strings, annotations: strings }),
  spec: z.looseObject({
    completions: z.number().min(1, 'expected at least 1, or it would pass without running a pod').nullish(),
    template: z.looseObject({ spec: z.looseObject({ containers, initContainers: containers.optional() }) }),
  }),
});

export async function readManifest({ subject }: GateContext, { manifest: path }: JobGate): Promise<Job> {
  const what = `the Job of the gate "${subject.gate}"`;
  const text = await readTextFile(path, `${what} in`);
  const parse = () => parseInput(manifestSchema, parseYaml(text, path), `${what} in ${path}`);
  return new Lines(path, text).checking(parse) as unknown as Job;
}

/** A try's name is this and its number. */
export function jobPrefixOf({ subject }: GateContext, stepId: string): string {
  return `pawl-${subject.gate}-${digestOf([subject.run, stepId]).slice(-12)}`;
}

export function jobOf({ subject }: GateContext, manifest: Job, id: string, number: number, timeoutMs: number): Job {
  const { namespace, labels, annotations } = manifest.metadata;
  const { template } = manifest.spec;
  const variables = Object.entries(subject).flatMap(([key, value]) =>
    // Kubernetes would expand `$(NAME)` in a value.
    value === undefined ? [] : { name: `PAWL_${key.toUpperCase()}`, value: String(value).split('$').join('$$') },
  );
  const informed = (container: Container): Container => ({
    // The kubelet then puts the end of a failed container's log into its status.
    terminationMessagePolicy: 'FallbackToLogsOnError',
    ...container,
    env: [...variables, ...((container.env as JsonObject[] | undefined) ?? [])],
  });
  const pod = {
    restartPolicy: 'Never',
    ...template.spec,
    containers: template.spec.containers.map(informed),
    initContainers: template.spec.initContainers?.map(informed),
  };
  return {
    ...JOB,
    metadata: {
      name: `${id}-${number}`,
      namespace,
      annotations,
      labels: { ...labels, ...MANAGED_BY_PAWL, [RUN_LABEL]: subject.run, [STEP_LABEL]: id },
    },
    spec: {
      backoffLimit: 0,
      activeDeadlineSeconds: Math.ceil(timeoutMs / 1000) + GRACE_SECONDS,
      ...manifest.spec,
      ttlSecondsAfterFinished: Math.max(Number(manifest.spec.ttlSecondsAfterFinished ?? 0), KEPT_SECONDS),
      template: { ...template, spec: pod },
    },
  };
}
