/** Gates: checks that the worker's configuration defines, and that a request names. Workflows import this. */

/** The moments of one run at which gates are asked, as people say them. */
export const GATE_POINTS = {
  before: 'before the run',
  afterControlPlane: 'between the control plane and the workers',
  afterHop: 'after each hop',
} as const;

export type GatePoint = keyof typeof GATE_POINTS;

export const GATE_NAME = /^[a-z0-9]([a-z0-9-]{0,28}[a-z0-9])?$/;

/** What a gate is asked about. A Job gets it as variables, an HTTP call as its body, a URL or query as placeholders. */
export interface GateSubject {
  gate: string;
  point: GatePoint | 'afterWave';
  run: string;
  /** The worker's name for it. After a wave there is none. */
  cluster?: string;
  /** Of the workload cluster. */
  namespace?: string;
  name?: string;
  /** The Kubernetes version of the workload cluster's hop. */
  version?: string;
  wave?: string;
}

export interface GateVerdict extends Pick<GateSubject, 'gate' | 'point' | 'version' | 'wave'> {
  passed: boolean;
}

export function describeGate({ gate, point, version, wave, passed }: GateVerdict): string {
  const when = { ...GATE_POINTS, afterHop: 'after the hop', afterWave: `after wave ${wave}` }[point];
  return `gate "${gate}" ${passed ? 'passed' : 'failed'} ${when}${version ? ` (${version})` : ''}`;
}

export type GateArgs = Omit<GateSubject, 'run' | 'cluster'>;

/** The workload cluster that a request names, if its kind has one. */
export function workloadOf(input: object): Pick<GateSubject, 'namespace' | 'name'> {
  const { namespace, name } = input as Pick<GateSubject, 'namespace' | 'name'>;
  return { namespace, name };
}
